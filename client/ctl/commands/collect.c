#include "client/ctl/commands/collect.h"

#include <glob.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/ctl/commands/importing.h"
#include "client/ctl/commands/supervise.h"
#include "client/ctl/link/private.h"
#include "client/ctl/print/output.h"
#include "client/runtime/core/variables.h"
#include "proto/base/text.h"

#define OPTIONS_VARIABLE "MEMPROF_OPTIONS"

/* In MEMPROF_OPTIONS a later option wins. So the user can set the depth, but not the output. */
static bool direct_output(char directory[PATH_MAX])
{
	const char *temporary = getenv("TMPDIR"), *given = getenv(OPTIONS_VARIABLE);
	struct buf options = {0};
	bool done;

	if (!temporary || temporary[0] != '/' || strpbrk(temporary, "\"*?[\\"))
		temporary = "/tmp";
	snprintf(directory, PATH_MAX, "%.3000s/memprofd-XXXXXX", temporary);
	if (!mkdtemp(directory))
		return false;
	buf_printf(&options, "malloc_context_size=128:%s:print_text=0:log_path=\"%s/profile\"",
		   given ? given : "", directory);
	done = !options.failed && setenv(OPTIONS_VARIABLE, buf_text(&options), 1) == 0;
	buf_free(&options);
	return done;
}

static bool has_descendants(void)
{
	pid_t ended;

	while ((ended = waitpid(-1, NULL, WNOHANG)) > 0)
		continue;
	return ended == 0;
}

static bool import(struct binary *binary, char **paths)
{
	const char *service = getenv(SERVICE_VARIABLE);
	struct importing importing = {
		.binaries = (char *[]){binary->path, NULL}, .paths = paths, .time_ms = UNKNOWN};
	struct import_summary summary;
	struct label_storage storage;

	importing.names.service =
		slice_of_text(service && service[0] ? service : text_basename(binary->path));
	parse_labels(getenv(LABELS_VARIABLE), &importing.names, &storage);
	return importing_run(&importing, &summary) && !summary.failed;
}

int collect_at_exit(char **command, struct binary *binary, const char *output)
{
	char directory[PATH_MAX], pattern[PATH_MAX + 2];
	bool is_unfinished, is_stored = true;
	struct problem problem;
	glob_t files = {0};
	int status;

	/* Orphans then become our children, so that we know of those that have yet to write. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	if (!direct_output(directory) || (status = supervise(command, NULL)) < 0)
		return -1;
	is_unfinished = has_descendants();
	snprintf(pattern, sizeof pattern, "%s/*", directory);
	/* Only now, because the private daemon is a descendant too. */
	if (output && !private_start_recording(output, MINUTE_MS, &problem))
		is_stored = !fail_with(EXIT_FAILED, &problem);
	else if (glob(pattern, 0, NULL, &files) == 0)
		is_stored = import(binary, files.gl_pathv);
	else if (!is_unfinished)
		warn("it wrote no profile: LLVM's runtime does that only at a normal exit");
	if (is_unfinished || !is_stored) {
		warn("%s; later, run: memprofctl import --binary %s %s",
		     is_stored ? "some of its processes still run" : "the profile is not stored",
		     binary->path, directory);
	} else {
		for (size_t i = 0; i < files.gl_pathc; i++)
			unlink(files.gl_pathv[i]);
		rmdir(directory);
	}
	globfree(&files);
	return status;
}

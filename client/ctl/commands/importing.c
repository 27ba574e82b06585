#include "client/ctl/commands/importing.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "client/ctl/commands/file_list.h"
#include "client/ctl/commands/import_own.h"
#include "client/ctl/link/sockets.h"
#include "client/ctl/print/human.h"
#include "client/ctl/print/output.h"
#include "client/ctl/print/progress.h"
#include "proto/import/importer.h"

#define MAX_FILE_BYTES ((size_t)4 << 30)

struct job {
	const struct importing *importing;
	struct importer importer;
	struct buf files;	       /* char * */
	struct import_result *results; /* for each file; no batches if it was not sent */
	struct buf content;
	struct progress progress;
};

static bool is_standard_input(const char *path)
{
	return strcmp(path, "-") == 0;
}

static const char *name_of(const struct job *job, size_t index)
{
	const char *path = BUF_ITEMS(&job->files, char *)[index];

	return is_standard_input(path) ? "standard input" : path;
}

static bool is_operand(const struct job *job, const char *path)
{
	for (char **operand = job->importing->paths; *operand; operand++)
		if (strcmp(*operand, path) == 0)
			return true;
	return false;
}

static int send_open_file(struct job *job, size_t index, int fd, struct problem *problem)
{
	const char *path = BUF_ITEMS(&job->files, char *)[index];
	struct import_source source = {.path = is_standard_input(path) ? "" : path};
	struct stat status;
	int rc;

	if (fd < 0 || fstat(fd, &status) < 0)
		return problem_set(problem, -EIO, "%s", strerror(errno));
	/* One directory may hold both the profiles and their binaries. */
	if (binaries_include(&job->importer.binaries, &status) && !is_operand(job, path))
		return 0;
	if ((rc = importer_read(&job->importer, fd, &job->content, problem)) < 0)
		return rc;
	if (!S_ISREG(status.st_mode))
		clock_gettime(CLOCK_REALTIME, &status.st_mtim);
	source.content = (struct slice){job->content.data, job->content.size};
	source.modified = status.st_mtim;
	source.time_ms = job->importing->time_ms != UNKNOWN
				 ? job->importing->time_ms
				 : MAX(status.st_mtim.tv_sec, 0) * SECOND_MS +
					   status.st_mtim.tv_nsec / 1000000;
	source.is_time_given = job->importing->time_ms != UNKNOWN;
	return importer_add(&job->importer, &source, &job->results[index], problem);
}

static bool send_file(struct job *job, size_t index)
{
	const char *path = BUF_ITEMS(&job->files, char *)[index];
	int fd = is_standard_input(path) ? dup(STDIN_FILENO)
					 : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	struct problem problem = {0};
	int rc = send_open_file(job, index, fd, &problem);

	if (fd >= 0)
		close(fd);
	if (rc < 0) {
		progress_hide(&job->progress);
		fail("%s: %s%s%s", name_of(job, index), problem.cause, problem.hint[0] ? "; " : "",
		     problem.hint);
	}
	return rc == 0;
}

static bool repeats_live_blocks(const struct import_result *result)
{
	return result->dumps > 1;
}

static bool may_be_cut(const struct import_result *result)
{
	return result->may_be_cut;
}

static bool lacks_program(const struct import_result *result)
{
	return result->lacks_binary && result->dumps;
}

static bool lacks_module(const struct import_result *result)
{
	return result->lacks_binary && !result->dumps;
}

static bool is_superseded(const struct import_result *result)
{
	return result->skipped == WIRE_SKIP_OLDER;
}

static bool is_anonymous(const struct import_result *result)
{
	return result->held.is_anonymous;
}

static bool lacks_dumped_program(const struct import_result *result)
{
	return result->held.lacks_program;
}

static bool lacks_dumped_library(const struct import_result *result)
{
	return result->held.lacks_library && !result->held.lacks_program;
}

/* Prints one line, however many files the message applies to. */
static void warn_of(const struct job *job, bool (*holds)(const struct import_result *),
		    const char *what)
{
	size_t first = 0;
	int64_t count = 0;

	for (size_t i = 0; i < BUF_COUNT(&job->files, char *); i++)
		if ((!job->results[i].skipped || holds == is_superseded) &&
		    holds(&job->results[i]) && !count++)
			first = i;
	if (count == 1)
		warn("%s: %s", name_of(job, first), what);
	else if (count)
		warn("%s and %s more: %s", name_of(job, first), human_count(count - 1).text, what);
}

static void sum_up(const struct job *job, struct import_summary *summary)
{
	for (size_t i = 0; i < BUF_COUNT(&job->files, char *); i++) {
		const struct import_result *result = &job->results[i];

		if (result->skipped == WIRE_SKIP_EXPIRED)
			summary->failed +=
				fail("%s: it is dated so long ago that retention would drop it at "
				     "once; import it with --time now",
				     name_of(job, i));
		summary->already_imported += result->skipped == WIRE_SKIP_DUPLICATE;
		summary->superseded += is_superseded(result);
		summary->imported += result->batch_count && !result->skipped;
		summary->allocs = saturating_add(summary->allocs, result->allocs);
		summary->alloc_bytes = saturating_add(summary->alloc_bytes, result->alloc_bytes);
		summary->checks = saturating_add(summary->checks, result->checks);
	}
	import_summary_add_dumps(summary, job->results, BUF_COUNT(&job->files, char *));
	warn_of(job, is_superseded,
		"a later dump of its process is stored; if it is of another process, import it with a --label of its own");
	warn_of(job, is_anonymous,
		"it does not say which process wrote it, so it counts as a later dump of any like it; give other processes a --label each");
	warn_of(job, lacks_dumped_program,
		"the build of the program that wrote it is not here, so frames have no names; 'memprofctl delete' the service, and import again with --binary");
	warn_of(job, lacks_dumped_library,
		"the build of a library that it names is not here, so some frames have no names; pass such files with --binary");
	warn_of(job, repeats_live_blocks,
		"several dumps in one file; LLVM repeats the live blocks in each, so those count more than once");
	warn_of(job, may_be_cut,
		"stacks end at 30 frames, where LLVM cuts them; add malloc_context_size=255 to MEMPROF_OPTIONS");
	warn_of(job, lacks_program,
		"no --binary has the program's build id; unless the daemon has that file, frames get "
		"their names after 'memprofctl symbols add'");
	warn_of(job, lacks_module,
		"a module that it names is not there, so its checks have no source lines; pass such files with --binary");
}

static bool send_all(struct job *job, struct import_summary *summary)
{
	size_t count;
	bool is_stored;

	for (char **path = job->importing->paths; *path; path++) {
		size_t before = job->files.size;
		int64_t failures = file_list_add(&job->files, *path);

		summary->failed += failures || job->files.size > before
					   ? failures
					   : fail("%s: it has no files", *path);
	}
	file_list_sort_by_time(&job->files);
	count = BUF_COUNT(&job->files, char *);
	if (!(job->results = calloc(count + 1, sizeof *job->results)))
		return !fail("out of memory");
	for (size_t i = 0; i < count && !job->importer.channel.error; i++) {
		progress_show(&job->progress, i, count, "files");
		summary->failed += !send_file(job, i);
	}
	is_stored = importer_finish(&job->importer, job->results, count);
	progress_hide(&job->progress);
	if (is_stored)
		sum_up(job, summary);
	else
		fail_with(EXIT_FAILED, &job->importer.channel.problem);
	return is_stored;
}

bool importing_run(const struct importing *importing, struct import_summary *summary)
{
	struct job job = {.importing = importing};
	struct problem problem;
	int socket = socket_connect(INGEST_SOCKET, 5 * SECOND_MS, &problem);
	bool is_stored = false;

	*summary = (struct import_summary){0};
	if (socket < 0)
		return !fail_with(EXIT_FAILED, &problem);
	importer_init(&job.importer, socket, MAX_FILE_BYTES);
	job.importer.take_own = import_own_file;
	job.importer.names = importing->names;
	if (file_list_add_binaries(&job.importer.binaries, importing->binaries)) {
		binaries_add_system(&job.importer.binaries);
		is_stored = send_all(&job, summary);
	}
	importer_free(&job.importer);
	file_list_free(&job.files);
	buf_free(&job.content);
	free(job.results);
	return is_stored;
}

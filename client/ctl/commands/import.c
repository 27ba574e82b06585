#include <unistd.h>

#include "client/ctl/commands/command.h"
#include "client/ctl/commands/importing.h"
#include "client/ctl/commands/names.h"
#include "client/ctl/commands/option_list.h"
#include "proto/base/clock.h"
#include "proto/base/units.h"

static const struct command_option options[] = {
	{"service", "NAME",
	 "file the profiles under this name (default: the program's if the file or --binary has it, else the file's up to its first dot)",
	 0},
	{"label", "K=V", "attach a label; may be repeated", 0},
	{"binary", "PATH",
	 "an executable, library or debug file, or a directory of them; may be repeated", 0},
	{"time", "TIME",
	 "the time to store the data under: now, 5m (ago), RFC 3339 or Unix seconds (default: a pprof file's own time, else the file's modification time)",
	 0},
	{"json", NULL, "print the summary as JSON", 0},
	{0},
};

static int read_options(const struct invocation *invocation, struct importing *importing)
{
	const char *time = invocation_option(invocation, "time");
	int status = names_read(invocation, "default", &importing->names);

	if (status != EXIT_DONE)
		return status;
	if (!invocation_option(invocation, "service"))
		importing->names.service = (struct slice){0};
	if (!invocation->operand_count && isatty(STDIN_FILENO))
		return fail_usage(invocation->command, "name the files or directories to import");
	if (time && !parse_time(time, wall_ms(), &importing->time_ms))
		return fail_usage(invocation->command,
				  "'%s' is not valid for time; give " TIME_FORMS, time);
	if (importing->time_ms > wall_ms() + MINUTE_MS)
		return fail_usage(invocation->command, "--time %s is in the future", time);
	return EXIT_DONE;
}

static int run_import(struct invocation *invocation)
{
	char *standard_input[] = {(char[]){"-"}, NULL};
	struct importing importing = {.paths = invocation->operand_count ? invocation->operands
									 : standard_input,
				      .time_ms = UNKNOWN};
	struct import_summary summary;
	int status = read_options(invocation, &importing);
	bool is_stored;

	if (status != EXIT_DONE)
		return status;
	if (!(importing.binaries = option_list(invocation, "binary")))
		return fail("out of memory");
	is_stored = importing_run(&importing, &summary);
	free(importing.binaries);
	if (!is_stored)
		return EXIT_FAILED;
	if (invocation_option(invocation, "json"))
		import_summary_print_json(&summary);
	else
		import_summary_print(&summary);
	return summary.failed ? EXIT_FAILED : EXIT_DONE;
}

COMMAND(import) = {
	.name = "import",
	.topic = TOPIC_COLLECT,
	.reach = REACH_SENDS,
	.operands = "PATH...",
	.summary = "import files of memprofd, LLVM, pprof, jemalloc and gperftools",
	.description =
		"Imports files, directories, or standard input (-), plain, gzip or zstd: files\n"
		"of 'run -o' and 'backup', the runtime's spool files, heap\n"
		"profiles of pprof, jemalloc and gperftools, raw MemProf profiles of versions 1\n"
		"to 5, and files of -fsanitize-stats. A file that was imported before counts\n"
		"once, and dumps of one process never add up. Nothing is stored from a bad file.",
	.example = "memprofctl import --service api --binary build/api profiles/",
	.options = options,
	.run = run_import,
};

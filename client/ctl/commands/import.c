#include <unistd.h>

#include "client/ctl/commands/command.h"
#include "client/ctl/commands/importing.h"
#include "client/ctl/commands/names.h"
#include "client/ctl/commands/option_list.h"
#include "client/ctl/print/human.h"
#include "proto/base/clock.h"
#include "proto/base/units.h"

static const struct command_option options[] = {
	{"service", "NAME",
	 "file the profiles under this name (default: the program's if --binary has it, else the file's up to its first dot)",
	 0},
	{"label", "K=V", "attach a label; may be repeated", 0},
	{"binary", "PATH",
	 "an executable, library or debug file, or a directory of them; may be repeated", 0},
	{"time", "TIME",
	 "the time to store the data under: now, 5m (ago), RFC 3339 or Unix seconds (default: each file's modification time)",
	 0},
	{"json", NULL, "print the summary as JSON", 0},
	{0},
};

static void print_files(const char *title, int64_t count, const char *rest)
{
	printf("%-10s %s file%s%s\n", title, human_count(count).text, count == 1 ? "" : "s", rest);
}

static void print_summary(const struct import_summary *summary)
{
	print_files("Imported", summary->imported, "");
	if (summary->allocs)
		printf("%-10s %s in %s block%s\n", "Allocated",
		       human_bytes(summary->alloc_bytes).text, human_count(summary->allocs).text,
		       summary->allocs == 1 ? "" : "s");
	if (summary->checks)
		printf("%-10s %s; see 'memprofctl sanstats'\n", "Checks",
		       human_count(summary->checks).text);
	if (summary->already_imported)
		print_files("Skipped", summary->already_imported, ", already imported");
	if (summary->failed)
		print_files("Failed", summary->failed, "");
}

static void print_summary_json(const struct import_summary *summary)
{
	json_t *object = json_pack(
		"{sI sI sI sI sI sI}", "imported", (json_int_t)summary->imported,
		"already_imported", (json_int_t)summary->already_imported, "failed",
		(json_int_t)summary->failed, "allocs", (json_int_t)summary->allocs, "alloc_bytes",
		(json_int_t)summary->alloc_bytes, "checks", (json_int_t)summary->checks);

	print_json(object);
	json_decref(object);
}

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
		print_summary_json(&summary);
	else
		print_summary(&summary);
	return summary.failed ? EXIT_FAILED : EXIT_DONE;
}

COMMAND(import) = {
	.name = "import",
	.topic = TOPIC_COLLECT,
	.reach = REACH_SENDS,
	.operands = "PATH...",
	.summary = "import LLVM's raw MemProf profiles and sanitizer statistics",
	.description =
		"Imports files, directories, or standard input (-): raw MemProf profiles of\n"
		"versions 1 to 5 and files of -fsanitize-stats, plain, gzip or zstd. A file that\n"
		"was imported before counts once. Nothing is stored from a bad file.",
	.example = "memprofctl import --service api --binary build/api profiles/",
	.options = options,
	.run = run_import,
};

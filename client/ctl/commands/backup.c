#include <unistd.h>

#include "client/ctl/commands/command.h"
#include "client/ctl/link/control.h"
#include "client/ctl/print/human.h"
#include "client/ctl/print/output_file.h"

static bool save(struct output_file *file, struct buf *query, struct problem *problem)
{
	char log[PATH_MAX + 8];
	bool is_whole;

	snprintf(log, sizeof log, "%s-wal", file->path);
	if (strcmp(file->path, "-") != 0 && access(log, F_OK) == 0) {
		problem_describe(problem, "%.400s is a database in use: it has a -wal file",
				 file->path);
		problem_hint(problem, "name another file");
		return false;
	}
	control_set_timeout(HOUR_MS);
	is_whole = output_file_open(file, problem) &&
		   control_download("backup", query, &(struct slice){0},
				    &(struct remote_sink){output_file_write, file}, NULL,
				    problem) == EXIT_DONE;
	return output_file_close(file, is_whole, problem);
}

static int run_backup(struct invocation *invocation)
{
	const char *path = invocation->operands[0];
	struct problem problem;
	struct output_file file = {path, .is_backup = true};

	if (invocation->operand_count != 1 || !path[0])
		return fail_usage(invocation->command,
				  "name one file to write, or - for standard output");
	if (strcmp(path, "-") == 0 && isatty(STDOUT_FILENO))
		return fail_usage(invocation->command, "a database is not written to a terminal");
	if (!save(&file, &invocation->query, &problem))
		return fail_with(EXIT_FAILED, &problem);
	if (strcmp(path, "-") != 0)
		print_line("Saved %s to %s", human_bytes(file.size).text, path);
	return EXIT_DONE;
}

COMMAND(backup) = {
	.name = "backup",
	.topic = TOPIC_MAINTAIN,
	.reach = REACH_CHANGES,
	.operands = "FILE",
	.summary = "copy the database while the daemon runs",
	.description = "Writes the database as it is at one moment, with all that has been "
		       "acknowledged by then. FILE may be - for standard output. To restore, stop "
		       "the daemon, remove profiles.db* from its state directory, and put the copy "
		       "there as profiles.db.",
	.example = "memprofctl backup profiles-backup.db",
	.run = run_backup,
};

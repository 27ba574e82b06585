#include <errno.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/ctl/commands/collect.h"
#include "client/ctl/commands/command.h"
#include "client/ctl/commands/run_summary.h"
#include "client/ctl/commands/runtime_variables.h"
#include "client/ctl/commands/supervise.h"
#include "client/ctl/inspect/installation.h"
#include "client/ctl/link/private.h"
#include "client/ctl/link/sockets.h"
#include "client/runtime/core/variables.h"

static const struct command_option options[] = {
	{"output", "FILE", "write the profile to this file, with no daemon", 'o'},
	SERVICE_OPTION,
	LABEL_OPTION,
	{"sample", "BYTES|all",
	 "the mean distance between samples, or every allocation (default: 512KiB; with access counts, all)",
	 0},
	{"interval", "DUR", "the time between reports (default: 10s; with -o, 1s)", 0},
	STATS_OPTION,
	{"idle", NULL, "also find out which memory nothing touches, for idle-bytes and cold", 0},
	NO_MMAP_OPTION,
	{"spool-dir", "DIR", "leave the last report here if no daemon takes it", 0},
	{0},
};

/* Ours comes first, so that an allocator which is preloaded too ends up underneath. */
static int preload_runtime(const struct binary *binary)
{
	const char *others = getenv("LD_PRELOAD");
	struct problem problem;
	struct buf list = {0};
	char path[PATH_MAX];

	/* ASan refuses to start behind a preloaded library, and a foreign loader complains. */
	if (binary->obstacle == OBSTACLE_SANITIZER || binary->obstacle == OBSTACLE_FOREIGN)
		return EXIT_DONE;
	if (!installation_library(RUNTIME_LIBRARY, path, &problem))
		return fail_with(EXIT_FAILED, &problem);
	if (strpbrk(path, " :")) {
		problem_describe(&problem,
				 "LD_PRELOAD cannot hold %.400s, which has a space or a colon",
				 path);
		problem_hint(&problem, "install memprofd under another path");
		return fail_with(EXIT_FAILED, &problem);
	}
	buf_printf(&list, "%s%s%s", path, others && others[0] ? ":" : "", others ? others : "");
	setenv("LD_PRELOAD", buf_text(&list), 1);
	buf_free(&list);
	return EXIT_DONE;
}

/* The command may change its directory before it connects. */
static void pin_runtime_dir(void)
{
	const char *directory = getenv(RUNTIME_DIR_VARIABLE);
	char absolute[PATH_MAX];
	struct places places;

	if (directory && directory[0] != '/' && realpath(directory, absolute) &&
	    places_find(&places, absolute, INGEST_SOCKET))
		setenv(RUNTIME_DIR_VARIABLE, absolute, 1);
}

static int set_spool_dir(const struct invocation *invocation)
{
	const char *given = invocation_option(invocation, "spool-dir");
	const char *directory = given ? given : getenv(SPOOL_DIR_VARIABLE);
	char absolute[PATH_MAX], inside[PATH_MAX + 2];

	if (!given && (!directory || !directory[0]))
		return EXIT_DONE;
	if (realpath(directory, absolute) && sprintf(inside, "%s/.", absolute) > 0 &&
	    access(inside, W_OK) == 0)
		return setenv(SPOOL_DIR_VARIABLE, absolute, 1) == 0 ? EXIT_DONE
								    : fail("out of memory");
	return fail_usage(invocation->command, "cannot write to the spool directory '%s': %s",
			  directory, strerror(errno));
}

static int set_variables(const struct invocation *invocation)
{
	int status = runtime_variables_set(invocation);

	pin_runtime_dir();
	return status ? status : set_spool_dir(invocation);
}

static bool look_for_daemon(void)
{
	const char *spool = getenv(SPOOL_DIR_VARIABLE);
	struct problem problem;
	int fd = socket_connect(INGEST_SOCKET, SECOND_MS, &problem);

	if (fd >= 0)
		return close(fd) == 0;
	if (spool && spool[0])
		warn("the profile waits in %s until a daemon reads that directory", spool);
	else
		warn("the profile is lost unless a daemon starts before the program ends");
	if (fd == -ENOENT || fd == -ECONNREFUSED)
		problem_hint(&problem, "add '-o FILE' to profile into a file with no daemon, or "
				       "start one with 'memprofd &'; " RUNTIME_DIR_VARIABLE
				       " names the --runtime-dir of another");
	fail_with(EXIT_FAILED, &problem);
	return false;
}

static int pass_on(const struct invocation *invocation, int wait_status)
{
	if (wait_status < 0)
		return fail("cannot start %s: %s", invocation->operands[0], strerror(errno));
	return supervise_mimic(wait_status);
}

static bool is_on_terminal(void)
{
	return isatty(STDOUT_FILENO) && isatty(STDERR_FILENO);
}

static int run_for_daemon(const struct invocation *invocation, const struct binary *binary)
{
	bool summarizes = is_on_terminal(), had_daemon;
	struct problem problem;
	pid_t pid = 0;
	int status;

	if ((status = preload_runtime(binary)))
		return status;
	had_daemon = look_for_daemon();
	status = supervise(invocation->operands, &pid);
	if (status >= 0 && (had_daemon || socket_find_daemon(&(struct sockaddr_un){0}))) {
		if (socket_sync(&problem) < 0)
			fail_with(EXIT_FAILED, &problem);
		else if (summarizes && pid && !binary->obstacle)
			run_summary_of_process(pid);
	}
	return pass_on(invocation, status);
}

/* A file is mostly of a short run, whose timeline and growth need finer windows than a daemon's. */
static int64_t choose_window_ms(void)
{
	static const int64_t windows_ms[] = {MINUTE_MS, 10 * SECOND_MS, SECOND_MS, 200, 100};
	const char *interval = getenv(INTERVAL_VARIABLE);
	int64_t interval_ms = SECOND_MS;
	size_t i = 0;

	if (!interval || !parse_interval(interval, &interval_ms))
		setenv(INTERVAL_VARIABLE, "1s", 1);
	while (i + 1 < COUNT_OF(windows_ms) && windows_ms[i] > interval_ms)
		i++;
	return windows_ms[i];
}

static int run_into_file(const struct invocation *invocation, struct binary *binary,
			 const char *path)
{
	bool summarizes = is_on_terminal(), is_llvm = binary->obstacle == OBSTACLE_LLVM_RUNTIME;
	struct problem problem;
	pid_t pid = 0;
	int status;

	if (!path[0] || strcmp(path, "-") == 0)
		return fail_usage(invocation->command, "-o needs the name of a file");
	if (!private_start_recording(path, choose_window_ms(), &problem))
		return fail_with(EXIT_FAILED, &problem);
	if (is_llvm)
		private_discard(); /* It has found that the file can be written. */
	else if ((status = preload_runtime(binary)))
		return status;
	status = is_llvm ? collect_at_exit(invocation->operands, binary, path)
			 : supervise(invocation->operands, &pid);
	if (status < 0 || (!is_llvm && !pid)) {
		private_discard();
	} else if (!private_finish(&problem)) {
		fail_with(EXIT_FAILED, &problem);
		status = status ? status : W_EXITCODE(EXIT_FAILED, 0);
	} else if (summarizes) {
		/* The summary starts a daemon, which is not to be profiled. */
		unsetenv("LD_PRELOAD");
		run_summary_of_file(path);
	}
	return pass_on(invocation, status);
}

static int run_program(struct invocation *invocation)
{
	const char *output = invocation_option(invocation, "output");
	struct problem problem;
	struct binary binary;
	int status;

	if (!invocation->operand_count)
		return fail_usage(invocation->command, "no command to run");
	if ((status = set_variables(invocation)))
		return status;
	/* What cannot be read may still run; if not, exec says why. */
	if (binary_open(&binary, invocation->operands[0], &problem))
		binary_close(&binary);
	if (binary.obstacle) {
		binary_describe_obstacle(&binary, &problem);
		warn("%s", problem.cause);
		fprintf(stderr, "hint: %s\n", problem.hint);
	}
	if (output)
		return run_into_file(invocation, &binary, output);
	if (binary.obstacle == OBSTACLE_LLVM_RUNTIME)
		return pass_on(invocation, collect_at_exit(invocation->operands, &binary, NULL));
	return run_for_daemon(invocation, &binary);
}

COMMAND(run) = {
	.name = "run",
	.topic = TOPIC_COLLECT,
	.reach = REACH_SENDS,
	.operands = "-- COMMAND [ARGUMENT]...",
	.summary = "run a program, and send its heap profile to the daemon or a file",
	.description =
		"Runs an unmodified program, and the programs that it starts, with the profiler\n"
		"preloaded. Passes on its exit status and signals. Ends once the daemon has\n"
		"stored the profile, so the next query sees it. Of a program that is linked with\n"
		"LLVM's runtime, it imports the profile at exit instead. With -o it needs no\n"
		"daemon, and leaves one file for the --file option of every report. On a\n"
		"terminal it ends with a short summary.",
	.example =
		"memprofctl run --service db --label env=test -- sqlite3 :memory: < workload.sql",
	.options = options,
	.operands_end_options = true,
	.run = run_program,
};

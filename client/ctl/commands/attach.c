#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client/ctl/attach/steering.h"
#include "client/ctl/commands/runtime_variables.h"
#include "client/ctl/link/sockets.h"
#include "client/runtime/core/variables.h"
#include "proto/base/clock.h"
#include "proto/base/text.h"

#define DEFAULT_WAIT_MS (5 * SECOND_MS)
#define WAIT_OPTION                                                                                \
	{                                                                                          \
		"wait", "DUR", "how long to look for a safe point in the process (default: 5s)", 0 \
	}

static const struct command_option attach_options[] = {
	SERVICE_OPTION,
	LABEL_OPTION,
	{"sample", "BYTES|all",
	 "the mean distance between samples, or every allocation (default: 512KiB)", 0},
	{"interval", "DUR", "the time between reports (default: 10s)", 0},
	STATS_OPTION,
	NO_MMAP_OPTION,
	{"duration", "DUR", "wait this long, or for Ctrl-C, and then detach", 0},
	WAIT_OPTION,
	{0},
};

static const struct command_option detach_options[] = {WAIT_OPTION, {0}};

static int read_duration(const struct invocation *invocation, const char *name, int64_t *ms)
{
	const char *text = invocation_option(invocation, name);

	if (!text || parse_duration(text, ms))
		return EXIT_DONE;
	return fail_usage(invocation->command, "'%s' is not valid for --%s: give " DURATION_FORMS,
			  text, name);
}

/* A signal would not harm the process, but could leave the work half done. So those wait. */
static sigset_t hold_signals(void)
{
	sigset_t ending, all;

	sigemptyset(&ending);
	sigaddset(&ending, SIGINT);
	sigaddset(&ending, SIGTERM);
	sigaddset(&ending, SIGHUP);
	all = ending;
	sigaddset(&all, SIGCHLD);
	sigaddset(&all, SIGTSTP);
	sigaddset(&all, SIGPIPE);
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &all, NULL);
	return ending;
}

static int open_target(const struct invocation *invocation, struct target *target)
{
	int64_t pid, wait_ms = DEFAULT_WAIT_MS;
	struct problem problem;
	int status;

	if (invocation->operand_count != 1 || !parse_count(invocation->operands[0], &pid) || !pid ||
	    pid > INT_MAX)
		return fail_usage(invocation->command, "give the pid of one process");
	if ((status = read_duration(invocation, "wait", &wait_ms)))
		return status;
	return target_open(target, (pid_t)pid, wait_ms, &problem)
		       ? EXIT_DONE
		       : fail_with(EXIT_FAILED, &problem);
}

/* The process is to report to the daemon that this command would ask. */
static bool find_socket(struct orders *orders, struct problem *problem)
{
	int fd = socket_connect(INGEST_SOCKET, SECOND_MS, problem);
	struct sockaddr_un address;
	char path[PATH_MAX];
	struct stat status;

	if (fd < 0)
		return false;
	close(fd);
	if (socket_find_daemon(&address) && realpath(address.sun_path, path) &&
	    stat(path, &status) == 0 && strlen(path) < sizeof address.sun_path) {
		orders->socket.sun_family = AF_UNIX;
		memcpy(orders->socket.sun_path, path, strlen(path));
		orders->socket_device = status.st_dev;
		orders->socket_inode = status.st_ino;
		return true;
	}
	problem_describe(problem, "the full path of the daemon's socket is too long");
	problem_hint(problem, "give the daemon a --runtime-dir of at most 90 bytes");
	return false;
}

static bool write_settings(struct orders *orders, pid_t pid, struct problem *problem)
{
	static const char *const names[] = {SERVICE_VARIABLE,  LABELS_VARIABLE, SAMPLE_VARIABLE,
					    INTERVAL_VARIABLE, STATS_VARIABLE,	MMAP_VARIABLE,
					    SEED_VARIABLE};
	char link[64], path[PATH_MAX] = "", *deleted;
	struct buf all = {0};
	bool fits;

	snprintf(link, sizeof link, "/proc/%d/exe", pid);
	if (readlink(link, path, sizeof path - 1) > 0 && (deleted = strstr(path, " (deleted)")))
		*deleted = '\0';
	snprintf(orders->program_name, sizeof orders->program_name, "%s", text_basename(path));
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (getenv(names[i]))
			buf_printf(&all, "%s=%s%c", names[i], getenv(names[i]), '\0');
	if ((fits = all.size < sizeof orders->variables) && all.size)
		memcpy(orders->variables, all.data, all.size);
	buf_free(&all);
	return fits || problem_set(problem, false, "the labels are too long");
}

static int detach(struct target *target)
{
	struct problem problem;
	bool was_so;

	if (!steering_detach(target, &was_so, &problem))
		return fail_with(EXIT_FAILED, &problem);
	if (was_so) {
		printf("Process %d was not being profiled.\n", target->pid);
		return EXIT_DONE;
	}
	if (socket_sync(&problem) < 0)
		warn("%s", problem.cause);
	printf("Detached from process %d. 'memprofctl query --pid %d' shows what it still held.\n",
	       target->pid, target->pid);
	return EXIT_DONE;
}

/* Returns false if the process has ended meanwhile. */
static bool wait_out(int64_t duration_ms, int process, sigset_t ending)
{
	struct pollfd events[] = {{process, POLLIN, 0},
				  {signalfd(-1, &ending, SFD_CLOEXEC), POLLIN, 0}};
	int64_t end_ms = saturating_add(monotonic_ms(), duration_ms), left_ms;

	while ((left_ms = end_ms - monotonic_ms()) > 0 &&
	       poll(events, COUNT_OF(events), (int)MIN(left_ms, HOUR_MS)) <= 0)
		continue;
	close(events[1].fd);
	return !events[0].revents;
}

static int attach(struct target *target, int64_t duration_ms)
{
	static struct orders orders;
	int process = (int)syscall(SYS_pidfd_open, target->pid, 0), status = EXIT_DONE;
	sigset_t ending = hold_signals();
	struct problem problem;
	bool was_so;

	/* Nobody would detach from them. */
	orders.follows_children = duration_ms == UNKNOWN;
	if (!find_socket(&orders, &problem) || !write_settings(&orders, target->pid, &problem) ||
	    !steering_attach(target, &orders, &was_so, &problem))
		status = fail_with(EXIT_FAILED, &problem);
	else if (was_so)
		printf("Process %d is being profiled already, and keeps its settings.\n",
		       target->pid);
	else if (socket_sync(&problem) < 0)
		warn("%s", problem.cause);
	else
		printf("Attached to process %d. Within minutes, 'memprofctl growth --pid %d' shows what keeps rising.\n",
		       target->pid, target->pid);
	fflush(stdout);
	if (status == EXIT_DONE && duration_ms != UNKNOWN) {
		if (wait_out(duration_ms, process, ending))
			status = detach(target);
		else if (socket_sync(&problem) == 0)
			printf("Process %d has ended.\n", target->pid);
	}
	close(process);
	return status;
}

static int run_attach(struct invocation *invocation)
{
	int64_t duration_ms = UNKNOWN;
	struct target target = {0};
	int status;

	if ((status = read_duration(invocation, "duration", &duration_ms)) ||
	    (status = runtime_variables_set(invocation)) ||
	    (status = open_target(invocation, &target)))
		return status;
	status = attach(&target, duration_ms);
	target_close(&target);
	return status;
}

static int run_detach(struct invocation *invocation)
{
	struct target target = {0};
	int status = open_target(invocation, &target);

	if (status)
		return status;
	hold_signals();
	status = detach(&target);
	target_close(&target);
	return status;
}

COMMAND(attach) = {
	.name = "attach",
	.topic = TOPIC_COLLECT,
	.reach = REACH_SENDS,
	.operands = "PID",
	.summary = "profile a process that is already running",
	.description =
		"Loads the runtime into a running process, and samples what it allocates from now on. "
		"One of its threads is borrowed for a moment, at a point where it holds no lock of the loader or the "
		"allocator. In a process that has the runtime already, this switches sampling on again. "
		"It needs the right to trace the process, which root has.",
	.example = "memprofctl attach 4711 --service api --duration 10m",
	.options = attach_options,
	.run = run_attach,
};

COMMAND(detach) = {
	.name = "detach",
	.topic = TOPIC_COLLECT,
	.reach = REACH_SENDS,
	.operands = "PID",
	.summary = "stop profiling a process, and leave it running",
	.description =
		"Ends a process's profile, and gives the process its own calls back. What it then still held "
		"counts as unfreed. In a process that was started with the runtime, this switches sampling off.",
	.example = "memprofctl detach 4711",
	.options = detach_options,
	.run = run_detach,
};

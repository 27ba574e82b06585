#include "client/ctl/link/private.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/base/text.h"
#include "proto/transport/places.h"
#include "proto/transport/private_daemon.h"

static struct {
	pid_t pid; /* or 0 */
	int lifeline;
	struct private_news news;
} own;

/*
 * Returns 0 or an errno. In a session of its own, it does not get the terminal's Ctrl-C. It holds
 * none of our descriptors but standard error, so whoever reads from a pipe sees its end.
 */
static int spawn(const char *program, const char *const *arguments, int lifeline)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none;
	int error;

	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&actions);
	if (!(error = posix_spawn_file_actions_adddup2(&actions, lifeline, STDIN_FILENO)) &&
	    !(error = posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_RDWR,
						       0)) &&
	    /* Without standard error, its database could get that number. */
	    (fcntl(STDERR_FILENO, F_GETFD) == 0 ||
	     !(error = posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO))) &&
	    !(error = posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1)))
		error = posix_spawn(&own.pid, program, &actions, &attributes,
				    (char *const *)arguments, environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return error;
}

static bool hear_news(struct problem *problem)
{
	struct private_news news;
	ssize_t size;

	while ((size = recv(own.lifeline, &news, sizeof news, 0)) < 0 && errno == EINTR)
		;
	if (size != sizeof news) {
		problem_describe(problem, "the memprofd that was started for the file has died");
		problem_hint(problem, "check that the machine has memory to spare, and that "
				      "memprofd and memprofctl are of one release");
		return false;
	}
	own.news = news;
	if (news.problem.cause[0])
		*problem = news.problem;
	return !news.problem.cause[0];
}

static void wait_for_end(void)
{
	int status = 0;

	close(own.lifeline);
	while (waitpid(own.pid, &status, 0) < 0 && errno == EINTR)
		;
	if (status)
		private_directory_remove(&own.news);
	own.pid = 0;
}

static bool start(const char *const *arguments, struct problem *problem)
{
	char self[PATH_MAX] = "", program[PATH_MAX + 16];
	int ends[2], error;

	if (!realpath("/proc/self/exe", self) ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return problem_set(problem, false, "cannot start memprofd: %s", strerror(errno));
	snprintf(program, sizeof program, "%.*smemprofd", (int)(text_basename(self) - self), self);
	error = spawn(program, arguments, ends[1]);
	/* A closed standard descriptor stays closed, and supervise replaces two of them. */
	own.lifeline = error ? -1 : fcntl(ends[0], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	close(ends[0]);
	close(ends[1]);
	if (error) {
		own.pid = 0;
		problem_describe(problem, "cannot start %.400s: %s", program, strerror(error));
		problem_hint(problem, "install memprofd whole, with 'cmake --install'");
		return false;
	}
	if (hear_news(problem))
		return setenv(RUNTIME_DIR_VARIABLE, own.news.directory, 1) == 0 ||
		       problem_set(problem, false, "out of memory");
	wait_for_end();
	return false;
}

bool private_start_recording(const char *path, int64_t window_ms, struct problem *problem)
{
	char window[32];

	snprintf(window, sizeof window, "%" PRId64 "ms", window_ms);
	return start((const char *[]){PRIVATE_NAME, PRIVATE_RECORD, path, window, NULL}, problem);
}

bool private_start_reading(const char *path, const char *base_path, struct problem *problem)
{
	return start((const char *[]){PRIVATE_NAME, PRIVATE_READ, path, base_path, NULL}, problem);
}

bool private_finish(struct problem *problem)
{
	bool is_done;

	if (!own.pid)
		return true;
	shutdown(own.lifeline, SHUT_WR);
	is_done = hear_news(problem);
	wait_for_end();
	return is_done;
}

void private_discard(void)
{
	struct problem ignored;

	if (own.pid)
		send(own.lifeline, &(char){PRIVATE_DISCARD}, 1, MSG_NOSIGNAL);
	private_finish(&ignored);
}

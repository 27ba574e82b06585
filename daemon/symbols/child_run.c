/* The daemon's side: starts the child, and collects its answer. */
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/symbols/child.h"
#include "proto/base/clock.h"

#define MAX_ANSWER_BYTES (4 * CHILD_ENOUGH_BYTES)
#define READ_BYTES ((size_t)64 << 10)
#define INTERRUPT_POLL_MS 50

/* Returns 0 or an errno. */
static int spawn(const struct child_task *task, int input, int output, pid_t *pid)
{
	char memory[24];
	const char *arguments[LOOKUP_ARG_FILES + CHILD_MAX_FILES + 1] = {CHILD_NAME, memory,
									 task->job, task->build_id};
	const struct buf *rest = task->arguments;
	posix_spawn_file_actions_t actions;
	size_t count = CHILD_ARG_REST;
	int error;

	if (rest->failed)
		return ENOMEM;
	snprintf(memory, sizeof memory, "%" PRId64, task->memory);
	for (size_t at = 0; at < rest->size && count + 1 < COUNT_OF(arguments); count++) {
		assert(!rest->data[rest->size - 1]);
		arguments[count] = (const char *)rest->data + at;
		at += strlen(arguments[count]) + 1;
	}
	if ((error = posix_spawn_file_actions_init(&actions)))
		return error;
	if (!(error = posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO)) &&
	    !(error = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO)))
		error = posix_spawn(pid, "/proc/self/exe", &actions, NULL, (char *const *)arguments,
				    environ);
	posix_spawn_file_actions_destroy(&actions);
	return error;
}

static int collect(const struct child_task *task, int fd, struct buf *answer,
		   struct problem *problem)
{
	int64_t deadline_ms = monotonic_ms() + task->timeout_ms;

	while (!*task->interrupted) {
		struct pollfd wanted = {fd, POLLIN, 0};
		int64_t left_ms = deadline_ms - monotonic_ms();
		ssize_t size;

		if (left_ms <= 0)
			return problem_set(problem, -ETIME, "it took longer than %s",
					   task->timeout_setting);
		if (poll(&wanted, 1, (int)MIN(left_ms, INTERRUPT_POLL_MS)) <= 0)
			continue;
		if (answer->size > MAX_ANSWER_BYTES || !buf_reserve(answer, READ_BYTES))
			return problem_set(problem, -EIO, "the answer is too large");
		if ((size = read(fd, answer->data + answer->size, READ_BYTES)) == 0)
			return 0;
		answer->size += (size_t)MAX(size, 0);
	}
	return -EINTR;
}

static int supervise(const struct child_task *task, pid_t pid, int fd, struct buf *answer,
		     struct problem *problem)
{
	int rc = collect(task, fd, answer, problem), status = 0;

	if (rc < 0)
		kill(pid, SIGKILL);
	while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
		;
	if (rc < 0 || !status)
		return rc;
	/*
	 * Ctrl-C and systemd's stop also signal the child. That does not mean that the file is bad.
	 */
	if (WIFSIGNALED(status) && (WTERMSIG(status) == SIGINT || WTERMSIG(status) == SIGTERM))
		return -EINTR;
	return problem_set(problem, -EIO, "the file is damaged, or needs more than symbol-memory");
}

int child_run(const struct child_task *task, struct buf *answer, struct problem *problem)
{
	int input = memfd_create("input", MFD_CLOEXEC), output[2], rc;
	pid_t pid = 0;

	buf_truncate(answer, 0);
	if (input < 0 ||
	    write(input, task->input.data, task->input.size) != (ssize_t)task->input.size ||
	    pipe2(output, O_CLOEXEC) < 0) {
		rc = problem_set(problem, -EAGAIN, "%s", strerror(errno));
	} else {
		int error = spawn(task, input, output[1], &pid);

		close(output[1]);
		rc = error ? problem_set(problem, -EAGAIN, "%s", strerror(error))
			   : supervise(task, pid, output[0], answer, problem);
		close(output[0]);
	}
	if (input >= 0)
		close(input);
	return rc;
}

#include "client/ctl/attach/loading.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "client/ctl/attach/safe_point.h"
#include "client/ctl/inspect/installation.h"
#include "proto/transport/descriptors.h"
#include "proto/transport/mapping.h"

/* The loader remembers a module by its path. With this one, no later dlopen of the program matches.
 */
#define DESCRIPTOR_PATH "/proc/thread-self/fd/./%d"

/* Looked up ahead, so that no thread waits for that. */
static struct {
	uintptr_t dlopen, memfd_create, socketpair, close;
} libc;

static void look_up_libc(const struct target *target)
{
	libc.dlopen = target_symbol(target->libc, "dlopen", NULL);
	libc.memfd_create = target_symbol(target->libc, "memfd_create", NULL);
	libc.socketpair = target_symbol(target->libc, "socketpair", NULL);
	libc.close = target_symbol(target->libc, "close", NULL);
}

#define CALL(tracee, function, problem, ...)                                                    \
	tracee_call(tracee, libc.function, (const uintptr_t[REGISTERS_ARGUMENTS]){__VA_ARGS__}, \
		    problem)

static uintptr_t push_text(struct tracee *tracee, const char *text)
{
	return tracee_push(tracee, text, strlen(text) + 1);
}

/* The second call clears the error of the first, which the program's next dlerror would give. */
static bool open_library(struct tracee *tracee, const char *path, struct problem *problem)
{
	return CALL(tracee, dlopen, problem, push_text(tracee, path), RTLD_NOW) &&
	       CALL(tracee, dlopen, problem, 0, RTLD_NOW);
}

static bool copy_into(pid_t pid, int memfd, const char *path)
{
	int from = mapping_open(path), to;
	struct slice library = from < 0 ? (struct slice){0} : mapping_of(from);
	char place[64];
	bool is_whole;

	snprintf(place, sizeof place, "/proc/%d/fd/%d", pid, memfd);
	to = open(place, O_WRONLY | O_CLOEXEC);
	is_whole = library.size && write(to, library.data, library.size) == (ssize_t)library.size;
	mapping_free(library);
	close(from);
	close(to);
	return is_whole;
}

static bool open_copy(struct tracee *tracee, const char *path, struct problem *problem)
{
	char place[64];
	int memfd;

	if (!CALL(tracee, memfd_create, problem, push_text(tracee, RUNTIME_LIBRARY), MFD_CLOEXEC))
		return false;
	if ((memfd = (int)tracee->last_result) < 0)
		return true;
	snprintf(place, sizeof place, DESCRIPTOR_PATH, memfd);
	return (!copy_into(tracee->target->pid, memfd, path) ||
		open_library(tracee, place, problem)) &&
	       CALL(tracee, close, problem, (uintptr_t)memfd);
}

static bool sees_file(const struct target *target, const char *path)
{
	struct stat ours, theirs;
	char place[PATH_MAX + 64];

	snprintf(place, sizeof place, "/proc/%d/root%s", target->pid, path);
	return stat(path, &ours) == 0 && stat(place, &theirs) == 0 &&
	       ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

static bool load_by(struct target *target, __typeof__(open_library) *load, const char *path,
		    struct problem *problem)
{
	struct tracee tracee;
	bool has_returned;

	if (!safe_point_await(target, &tracee, problem))
		return false;
	has_returned = load(&tracee, path, problem);
	tracee_release(&tracee);
	return has_returned && target_read_modules(target, problem);
}

bool loading_load_runtime(struct target *target, struct problem *problem)
{
	char path[PATH_MAX];

	look_up_libc(target);
	if (!installation_library(RUNTIME_LIBRARY, path, problem) ||
	    (sees_file(target, path) && !load_by(target, open_library, path, problem)) ||
	    (!target->runtime && !load_by(target, open_copy, path, problem)))
		return false;
	if (target->runtime)
		return true;
	problem_describe(problem, "process %d could not load the runtime", target->pid);
	problem_hint(
		problem,
		"it needs /proc, a free descriptor, and a glibc as new as the one memprofd was built with");
	return false;
}

static void send_file(pid_t pid, int their_socket, const char *path)
{
	int process = (int)syscall(SYS_pidfd_open, pid, 0),
	    socket = (int)syscall(SYS_pidfd_getfd, process, their_socket, 0);
	int file = open(path, O_PATH | O_CLOEXEC);

	if (file >= 0)
		send_with_descriptor(socket, slice_of_text("."), file);
	close(file);
	close(socket);
	close(process);
}

bool loading_lend_file(struct tracee *tracee, const char *path, int32_t channel[2],
		       struct problem *problem)
{
	uintptr_t ends = tracee_push(tracee, channel, 2 * sizeof *channel);

	look_up_libc(tracee->target);
	if (!CALL(tracee, socketpair, problem, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return false;
	/* After a failure, the runtime finds no file, and closes the pair. */
	if (target_read(tracee->target, ends, channel, 2 * sizeof *channel) && channel[0] >= 0)
		send_file(tracee->target->pid, channel[1], path);
	return true;
}

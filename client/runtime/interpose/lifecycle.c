#include "client/runtime/interpose/lifecycle.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <sched.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client/runtime/core/runtime.h"
#include "client/runtime/report/reporter.h"

/* X(name, parameters, arguments) */
#define CHANGING_IDS(X)                                                                    \
	X(setuid, (uid_t user), (user))                                                    \
	X(setgid, (gid_t group), (group))                                                  \
	X(seteuid, (uid_t user), (user))                                                   \
	X(setegid, (gid_t group), (group))                                                 \
	X(setreuid, (uid_t real, uid_t effective), (real, effective))                      \
	X(setregid, (gid_t real, gid_t effective), (real, effective))                      \
	X(setresuid, (uid_t real, uid_t effective, uid_t saved), (real, effective, saved)) \
	X(setresgid, (gid_t real, gid_t effective, gid_t saved), (real, effective, saved)) \
	X(setgroups, (size_t count, const gid_t *groups), (count, groups))                 \
	X(initgroups, (const char *user, gid_t group), (user, group))

#define PASSED_ON(X) \
	X(_exit)     \
	X(daemon) X(execve) X(execveat) X(execvpe) X(fexecve) X(setns) X(unshare) CHANGING_IDS(X)

static struct {
#define X(name, ...) __typeof__(name) *name;
	PASSED_ON(X)
#undef X
} next;

void lifecycle_resolve(void)
{
#define X(name, ...) next.name = dlsym(RTLD_NEXT, #name);
	PASSED_ON(X)
#undef X
}

/* Another library's constructor may get here before ours has run. */
#define NEXT(name) (next.name ? next.name : (lifecycle_resolve(), next.name))

static void say_goodbye(int status, void *argument UNUSED)
{
	reporter_report(WIRE_GOODBYE, status & 0xff);
}

static void say_goodbye_quickly(void)
{
	reporter_report(WIRE_GOODBYE, UNKNOWN);
}

/* Registered before the program starts, these run after its handlers and all destructors. */
void lifecycle_watch_exit(void)
{
	on_exit(say_goodbye, NULL);
	at_quick_exit(say_goodbye_quickly);
}

EXPORT void _exit(int status)
{
	say_goodbye(status, NULL);
	NEXT(_exit)(status);
	__builtin_unreachable();
}

EXPORT void _Exit(int status) __attribute__((alias("_exit")));

/* Reports that the process is over, makes the call, and takes that back if the call returns. */
#define UNLESS_IT_FAILS(call)                                   \
	({                                                      \
		int result_;                                    \
		reporter_report(WIRE_EXEC, UNKNOWN);            \
		result_ = (call);                               \
		if (result_ < 0)                                \
			reporter_report(WIRE_RUNNING, UNKNOWN); \
		result_;                                        \
	})

/* Its parent leaves through an _exit inside libc, which cannot be interposed. */
EXPORT int daemon(int keep_directory, int keep_descriptors)
{
	return UNLESS_IT_FAILS(NEXT(daemon)(keep_directory, keep_descriptors));
}

EXPORT int execve(const char *path, char *const arguments[], char *const environment[])
{
	/* Shells try each directory of PATH in turn. */
	if (faccessat(AT_FDCWD, path, F_OK, AT_EACCESS) < 0 && errno == ENOENT)
		return NEXT(execve)(path, arguments, environment);
	return UNLESS_IT_FAILS(NEXT(execve)(path, arguments, environment));
}

EXPORT int execveat(int directory, const char *path, char *const arguments[],
		    char *const environment[], int flags)
{
	return UNLESS_IT_FAILS(NEXT(execveat)(directory, path, arguments, environment, flags));
}

EXPORT int fexecve(int fd, char *const arguments[], char *const environment[])
{
	return UNLESS_IT_FAILS(NEXT(fexecve)(fd, arguments, environment));
}

EXPORT int execvpe(const char *file, char *const arguments[], char *const environment[])
{
	return UNLESS_IT_FAILS(NEXT(execvpe)(file, arguments, environment));
}

EXPORT int execv(const char *path, char *const arguments[])
{
	return execve(path, arguments, environ);
}

EXPORT int execvp(const char *file, char *const arguments[])
{
	return execvpe(file, arguments, environ);
}

static size_t count_listed(const char *first, va_list rest)
{
	size_t count = 0;
	va_list copy;

	va_copy(copy, rest);
	for (const char *argument = first; argument; argument = va_arg(copy, const char *))
		count++;
	va_end(copy);
	return count;
}

static int exec_listed(__typeof__(execve) *exec, const char *path, bool has_environment,
		       const char *first, va_list rest)
{
	size_t count = count_listed(first, rest);
	char *arguments[count + 1];

	arguments[0] = (char *)first;
	for (size_t i = 1; i <= count; i++)
		arguments[i] = va_arg(rest, char *);
	return exec(path, arguments, has_environment ? va_arg(rest, char *const *) : environ);
}

#define DEFINE_LISTED(name, exec, has_environment)                              \
	EXPORT int name(const char *path, const char *first, ...)               \
	{                                                                       \
		va_list rest;                                                   \
		int result;                                                     \
		va_start(rest, first);                                          \
		result = exec_listed(exec, path, has_environment, first, rest); \
		va_end(rest);                                                   \
		return result;                                                  \
	}

DEFINE_LISTED(execl, execve, false)
DEFINE_LISTED(execle, execve, true)
DEFINE_LISTED(execlp, execvpe, false)

/* The kernel refuses several kinds of namespace to a process with a second thread. */
#define WITHOUT_REPORTER(call)                                             \
	({                                                                 \
		int error_ = errno, result_;                               \
		bool stopped_ = runtime_owns_process() && reporter_stop(); \
		errno = error_;                                            \
		result_ = (call);                                          \
		error_ = errno;                                            \
		if (stopped_)                                              \
			reporter_start();                                  \
		errno = error_;                                            \
		result_;                                                   \
	})

EXPORT int unshare(int flags)
{
	return WITHOUT_REPORTER(NEXT(unshare)(flags));
}

EXPORT int setns(int fd, int kind)
{
	return WITHOUT_REPORTER(NEXT(setns)(fd, kind));
}

/* UNKNOWN if the thread is gone. */
static int64_t capabilities_of(pid_t thread)
{
	KEEP_ERRNO;
	struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, thread};
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	return syscall(SYS_capget, &header, sets) < 0 ? UNKNOWN : sets[0].effective;
}

/*
 * glibc repeats a change of ids on every thread, and aborts unless all have the same result. Ours
 * would not, once the program has changed the capabilities of what it takes for its only thread.
 */
#define X(name, parameters, arguments)                                           \
	EXPORT int name parameters                                               \
	{                                                                        \
		pid_t reporter = reporter_thread_id();                           \
		if (reporter && capabilities_of(reporter) == capabilities_of(0)) \
			return NEXT(name) arguments;                             \
		return WITHOUT_REPORTER(NEXT(name) arguments);                   \
	}
CHANGING_IDS(X)
#undef X

#include "client/runtime/interpose/lifecycle.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/single_threaded.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client/runtime/arch/stack.h"
#include "client/runtime/core/inheritance.h"
#include "client/runtime/core/sandbox.h"
#include "client/runtime/core/settings.h"
#include "client/runtime/interpose/confinement.h"
#include "client/runtime/interpose/next.h"
#include "client/runtime/report/delivery.h"
#include "client/runtime/report/reporter.h"

#define PASSED_ON(X) X(_exit) X(daemon) X(execve) X(execveat) X(execvpe) X(fexecve)
DEFINE_NEXT(lifecycle_resolve, PASSED_ON)

static bool is_watching;

/* The caller may be a clone with no thread-local storage, so that is not touched before we know. */
static IN_EVERY_CHILD void report_ending(enum wire_ending ending, int64_t exit_status)
{
	if (!this_process.tracking)
		return;
	if (!sandbox_allows(NEED_IDS))
		delivery_end_unsure(ending, exit_status);
	else if (runtime_owns_process())
		(settings.has_thread ? reporter_report : delivery_end)(ending, exit_status);
}

static void say_goodbye(int status, void *argument UNUSED)
{
	report_ending(WIRE_GOODBYE, status & 0xff);
}

static void say_goodbye_quickly(void)
{
	report_ending(WIRE_GOODBYE, UNKNOWN);
}

void lifecycle_report_now(void)
{
	if (settings.has_thread)
		reporter_report(WIRE_RUNNING, UNKNOWN);
	else if (this_process.tracking && sandbox_allows(NEED_IDS) && runtime_owns_process() &&
		 !this_thread.locked)
		delivery_report();
}

void lifecycle_note_raw_exit(int status, bool ends_all_threads)
{
	if (ends_all_threads || __libc_single_threaded) {
		say_goodbye(status, NULL);
	} else if (settings.has_thread && sandbox_allows(NEED_IDS) &&
		   gettid() == this_process.pid) {
		/* The main thread may be the last, and ours must not keep the process alive. */
		reporter_report(WIRE_RUNNING, UNKNOWN);
		reporter_stop();
	}
}

void lifecycle_watch_quick_exit(void)
{
	at_quick_exit(say_goodbye_quickly);
}

/* Registered before the program starts, these run after its handlers and all destructors. */
void lifecycle_watch_exit(void)
{
	is_watching = true;
	on_exit(say_goodbye, NULL);
	lifecycle_watch_quick_exit();
}

/* A runtime that came late registers them now, so that they still run after all other handlers. */
__attribute__((destructor)) static void watch_exit_late(void)
{
	if (!is_watching && this_process.tracking)
		on_exit(say_goodbye, NULL);
}

EXPORT IN_EVERY_CHILD void _exit(int status)
{
	say_goodbye(status, NULL);
	NEXT(_exit)(status);
	__builtin_unreachable();
}

EXPORT void _Exit(int status) __attribute__((alias("_exit")));

/* Reports that the process is over, makes the call, and takes that back if the call returns. */
#define UNLESS_IT_FAILS(call)                                 \
	({                                                    \
		int result_;                                  \
		report_ending(WIRE_EXEC, UNKNOWN);            \
		result_ = (call);                             \
		if (result_ < 0)                              \
			report_ending(WIRE_RUNNING, UNKNOWN); \
		result_;                                      \
	})

/* Its parent leaves through an _exit inside libc, which cannot be interposed. */
EXPORT int daemon(int keep_directory, int keep_descriptors)
{
	inheritance_expect_daemon();
	return UNLESS_IT_FAILS(NEXT(daemon)(keep_directory, keep_descriptors));
}

/* The room that mark_environment needs; 1 if it has nothing to do. */
static size_t room_to_mark(char *const environment[])
{
	bool preloads = false;
	size_t count = 0;

	for (; sandbox_kills_next_runtime() && environment && environment[count]; count++) {
		if (strcmp(environment[count], CONFINED_SETTING) == 0)
			return 1;
		preloads |= strncmp(environment[count], "LD_PRELOAD=", strlen("LD_PRELOAD=")) == 0;
	}
	return preloads ? count + 2 : 1;
}

/* Tells the next program's runtime of a filter that would kill it. */
static char *const *mark_environment(char *const environment[], char *copy[], size_t room)
{
	if (sandbox_kills_next_runtime() || confinement_cuts_off_children())
		runtime_note_gap(GAP_CONFINED);
	if (room == 1)
		return environment;
	memcpy(copy, environment, (room - 2) * sizeof *copy);
	copy[room - 2] = CONFINED_SETTING;
	copy[room - 1] = NULL;
	return copy;
}

#define MARK(environment)                        \
	size_t room = room_to_mark(environment); \
	char *copy[room];                        \
	char *const *marked = mark_environment(environment, copy, room)

/* Shells try each directory of PATH in turn, which is not worth a report each. */
static bool is_missing(const char *path)
{
	struct stat status;

	return this_process.tracking && sandbox_allows(NEED_FILES) &&
	       raw_system_call(SYS_newfstatat, AT_FDCWD, (long)path, (long)&status, 0, 0, 0) ==
		       -ENOENT;
}

EXPORT IN_EVERY_CHILD int execve(const char *path, char *const arguments[],
				 char *const environment[])
{
	MARK(environment);

	if ((!this_process.forked || this_process.table || settings.has_thread) && is_missing(path))
		return NEXT(execve)(path, arguments, marked);
	return UNLESS_IT_FAILS(NEXT(execve)(path, arguments, marked));
}

EXPORT int execveat(int directory, const char *path, char *const arguments[],
		    char *const environment[], int flags)
{
	MARK(environment);

	return UNLESS_IT_FAILS(NEXT(execveat)(directory, path, arguments, marked, flags));
}

EXPORT int fexecve(int fd, char *const arguments[], char *const environment[])
{
	MARK(environment);

	return UNLESS_IT_FAILS(NEXT(fexecve)(fd, arguments, marked));
}

EXPORT int execvpe(const char *file, char *const arguments[], char *const environment[])
{
	MARK(environment);

	return UNLESS_IT_FAILS(NEXT(execvpe)(file, arguments, marked));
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

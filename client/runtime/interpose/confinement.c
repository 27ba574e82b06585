/*
 * Before such a call, the daemon gets what it needs while that is still possible. Where there is a
 * reporter's thread, it stops for the call and starts again from the calling thread, so that it has
 * exactly the privileges that the program has left itself.
 */
#include "client/runtime/interpose/confinement.h"
#include "client/runtime/idle/idle.h"

#include <grp.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/single_threaded.h>
#include <sys/syscall.h>

#include "client/runtime/arch/stack.h"
#include "client/runtime/core/arena.h"
#include "client/runtime/core/modules.h"
#include "client/runtime/core/sandbox.h"
#include "client/runtime/core/settings.h"
#include "client/runtime/core/shared.h"
#include "client/runtime/counting/sizes.h"
#include "client/runtime/counting/statistics.h"
#include "client/runtime/interpose/lifecycle.h"
#include "client/runtime/interpose/next.h"
#include "client/runtime/report/delivery.h"
#include "client/runtime/report/reporter.h"

/* What the table and the arena each get ahead of a filter that lets neither grow. */
#define RESERVE_BYTES ((size_t)4 << 20)
/* For another thread to finish a call that it was allowed a moment ago. */
#define CALLS_END_NS 1000000
#define FEW_DESCRIPTORS 64

/* glibc has these two, and no header that declares them. */
int capset(cap_user_header_t header, const struct __user_cap_data_struct *sets);
int pivot_root(const char *new_root, const char *old_root);

enum effect {
	CUTS_OFF = 1,	 /* the daemon's socket may be out of reach afterwards */
	HIDES_FILES = 2, /* and the modules' files */
	ONE_THREAD = 4,	 /* it changes only the calling thread, or needs that to be the only one */
	CHANGES_IDS = 8, /* glibc repeats it on every thread */
};

#define IDS (CUTS_OFF | CHANGES_IDS)

/* X(name, effects, parameters, arguments) */
#define RESTRICTING(X)                                                                           \
	X(setuid, IDS, (uid_t user), (user))                                                     \
	X(setgid, IDS, (gid_t group), (group))                                                   \
	X(seteuid, IDS, (uid_t user), (user))                                                    \
	X(setegid, IDS, (gid_t group), (group))                                                  \
	X(setreuid, IDS, (uid_t real, uid_t effective), (real, effective))                       \
	X(setregid, IDS, (gid_t real, gid_t effective), (real, effective))                       \
	X(setresuid, IDS, (uid_t real, uid_t effective, uid_t saved), (real, effective, saved))  \
	X(setresgid, IDS, (gid_t real, gid_t effective, gid_t saved), (real, effective, saved))  \
	X(setgroups, IDS, (size_t count, const gid_t *groups), (count, groups))                  \
	X(initgroups, IDS, (const char *user, gid_t group), (user, group))                       \
	X(capset, ONE_THREAD,                                                                    \
	  (cap_user_header_t header, const struct __user_cap_data_struct *sets), (header, sets)) \
	X(unshare, CUTS_OFF | ONE_THREAD, (int flags), (flags))                                  \
	X(setns, CUTS_OFF | HIDES_FILES | ONE_THREAD, (int fd, int kind), (fd, kind))            \
	X(chroot, CUTS_OFF | HIDES_FILES, (const char *path), (path))                            \
	X(pivot_root, CUTS_OFF | HIDES_FILES, (const char *new_root, const char *old_root),      \
	  (new_root, old_root))                                                                  \
	X(setrlimit, effects_of_limit(resource, limit),                                          \
	  (__rlimit_resource_t resource, const struct rlimit *limit), (resource, limit))         \
	X(setrlimit64, effects_of_limit(resource, limit),                                        \
	  (__rlimit_resource_t resource, const struct rlimit64 *limit), (resource, limit))       \
	X(prlimit, effects_of_limit(resource, limit),                                            \
	  (pid_t pid, enum __rlimit_resource resource, const struct rlimit *limit,               \
	   struct rlimit *old),                                                                  \
	  (pid, resource, limit, old))                                                           \
	X(prlimit64, effects_of_limit(resource, limit),                                          \
	  (pid_t pid, enum __rlimit_resource resource, const struct rlimit64 *limit,             \
	   struct rlimit64 *old),                                                                \
	  (pid, resource, limit, old))

#define PASSED_ON(X) X(mlockall) X(prctl) X(syscall) RESTRICTING(X)
DEFINE_NEXT(confinement_resolve, PASSED_ON)

/* One call that restricts the program. */
struct restriction {
	unsigned effects;
	struct sandbox_loss loss; /* of a seccomp filter */
	bool is_ours;		  /* the process is profiled, and the caller is no vfork child */
	bool has_stopped_reporter;
};

static _Atomic bool is_cut_off;

bool confinement_cuts_off_children(void)
{
	return is_cut_off || !sandbox_allows(NEEDS_OF_DELIVERY);
}

void confinement_set_cut_off(bool is_out_of_reach)
{
	is_cut_off = is_out_of_reach;
}

/* `limits` is a struct rlimit or rlimit64, which are the same here; or NULL. */
static unsigned effects_of_limit(unsigned resource, const void *volatile limits)
{
	rlim_t limit = limits ? ((const struct rlimit *)limits)->rlim_cur : RLIM_INFINITY;

	if (resource == RLIMIT_NOFILE && limit < FEW_DESCRIPTORS)
		return CUTS_OFF | HIDES_FILES;
	return resource == RLIMIT_FSIZE && limit < SHARED_MAX_BYTES ? CUTS_OFF : 0;
}

/* UNKNOWN if the thread is gone. */
static int64_t capabilities_of(pid_t thread)
{
	struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, thread};
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	return syscall(SYS_capget, &header, sets) < 0 ? UNKNOWN : sets[0].effective;
}

/* glibc aborts unless a change of ids has the same result on every thread. */
static bool must_stop_reporter(unsigned effects)
{
	pid_t reporter = reporter_thread_id();

	if (effects & CHANGES_IDS)
		return !reporter || capabilities_of(reporter) != capabilities_of(0);
	return effects & ONE_THREAD;
}

/* Listing the modules takes the loader's lock, which in a child may be held for ever. */
static void add_modules(void)
{
	if (this_process.forked && !__libc_single_threaded)
		return;
	runtime_enter();
	modules_add_loaded();
	runtime_leave();
}

static void prepare(struct restriction *restriction)
{
	KEEP_ERRNO;
	unsigned effects = restriction->effects, lost = restriction->loss.forbidden;

	if (effects & HIDES_FILES)
		add_modules();
	if (settings.has_thread) {
		if (lost & NEEDS_OF_REPORT)
			runtime_note_gap(GAP_CONFINED);
		if (effects & CUTS_OFF)
			reporter_prepare(effects & HIDES_FILES);
		restriction->has_stopped_reporter = must_stop_reporter(effects) && reporter_stop();
	} else if (effects & CUTS_OFF) {
		delivery_prepare(effects & HIDES_FILES);
	}
	runtime_enter();
	if (lost & (NEED_MAP | NEED_REMAP) && !settings.has_thread)
		shared_reserve(RESERVE_BYTES);
	if (lost & NEED_MAP)
		arena_reserve(RESERVE_BYTES);
	runtime_leave();
}

/* The next program starts a runtime that knows nothing of the filter, unless it is told. */
static void tell_next_program(void)
{
	size_t count = 0;
	char **copy;

	while (environ && environ[count])
		count++;
	copy = mmap(NULL, (count + 2) * sizeof *copy, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (copy == MAP_FAILED)
		return;
	if (count)
		memcpy(copy, environ, count * sizeof *copy);
	copy[count] = CONFINED_SETTING;
	environ = copy;
}

/* The caller may have no thread-local storage, so that is not touched before we know. */
static struct restriction begin(unsigned effects, struct sandbox_loss loss)
{
	struct restriction restriction = {.effects = effects, .loss = loss};

	restriction.is_ours = effects && this_process.tracking && sandbox_allows(NEED_IDS) &&
			      runtime_owns_process() && !this_thread.locked;
	if (restriction.is_ours) {
		prepare(&restriction);
		if (loss.fatal & (NEEDS_OF_DELIVERY | NEED_PROTECT) &&
		    !sandbox_kills_next_runtime() && sandbox_allows(NEED_MAP))
			tell_next_program();
	}
	sandbox_begin_change(loss);
	if (restriction.is_ours && loss.forbidden && !__libc_single_threaded) {
		delivery_settle();
		if (sandbox_allowed_before(NEED_SLEEP))
			raw_system_call(SYS_nanosleep,
					(long)&(struct timespec){.tv_nsec = CALLS_END_NS}, 0, 0, 0,
					0, 0);
	}
	return restriction;
}

static NOINLINE void resume(const struct restriction *restriction)
{
	KEEP_ERRNO;

	if (restriction->has_stopped_reporter)
		reporter_start();
	if (restriction->effects & CUTS_OFF && sandbox_allows(NEED_FILES))
		is_cut_off = settings.has_thread ? reporter_is_cut_off() : delivery_is_cut_off();
}

static long end(const struct restriction *restriction, long result)
{
	if (restriction->loss.forbidden)
		sandbox_end_change(restriction->loss, result >= 0);
	if (restriction->is_ours)
		resume(restriction);
	return result;
}

#define X(name, effects, parameters, arguments)                                            \
	EXPORT int name parameters                                                         \
	{                                                                                  \
		struct restriction restriction = begin(effects, (struct sandbox_loss){0}); \
		return (int)end(&restriction, NEXT(name) arguments);                       \
	}
RESTRICTING(X)
#undef X

/*
 * RLIMIT_MEMLOCK counts address space, of which the statistics take much. The program comes first.
 */
EXPORT int mlockall(int flags)
{
	int error = errno, result = NEXT(mlockall)(flags);
	bool has_made_room;

	/* Locked pages cannot be judged, and more slots would count against the program's limit. */
	if (result == 0 && flags & MCL_FUTURE)
		idle_turn_off(GAP_IDLE_CONFINED);
	if (result == 0 || errno != ENOMEM || !this_process.tracking || !__libc_single_threaded ||
	    this_thread.locked)
		return result;
	runtime_enter();
	if ((has_made_room = sizes_give_up()))
		statistics_miss_frees();
	runtime_leave();
	if (!has_made_room)
		return result;
	errno = error;
	return NEXT(mlockall)(flags);
}

static struct restriction begin_loss(struct sandbox_loss loss)
{
	return begin(ONE_THREAD | (loss.forbidden & NEEDS_OF_REPORT ? CUTS_OFF | HIDES_FILES : 0),
		     loss);
}

/* Programs probe for seccomp with calls that must fail, such as one without a filter. */
static struct restriction begin_seccomp(bool is_strict, const struct sock_fprog *filter)
{
	if (is_strict)
		return begin_loss((struct sandbox_loss){NEED_ALL, NEED_ALL});
	if (!filter || !filter->filter || !filter->len)
		return (struct restriction){0};
	return begin_loss(sandbox_judge(filter));
}

static struct restriction begin_prctl(long option, long first, long second)
{
	switch ((int)option) {
	case PR_SET_SECCOMP:
		if (first != SECCOMP_MODE_STRICT && first != SECCOMP_MODE_FILTER)
			break;
		return begin_seccomp(first == SECCOMP_MODE_STRICT, (const void *)second);
	case PR_SET_TSC:
		return begin_loss((struct sandbox_loss){
			.forbidden = first == PR_TSC_SIGSEGV ? NEED_CLOCK : 0});
	case PR_CAPBSET_DROP:
	case PR_CAP_AMBIENT:
	case PR_SET_KEEPCAPS:
	case PR_SET_NO_NEW_PRIVS:
	case PR_SET_SECUREBITS:
		return begin(ONE_THREAD, (struct sandbox_loss){0});
	}
	return (struct restriction){0};
}

EXPORT int prctl(int option, ...)
{
	struct restriction restriction;
	long arguments[4];
	va_list rest;

	va_start(rest, option);
	for (size_t i = 0; i < COUNT_OF(arguments); i++)
		arguments[i] = va_arg(rest, long);
	va_end(rest);
	restriction = begin_prctl(option, arguments[0], arguments[1]);
	return (int)end(&restriction, NEXT(prctl)(option, arguments[0], arguments[1], arguments[2],
						  arguments[3]));
}

static ALWAYS_INLINE unsigned effects_of(long number)
{
	switch (number) {
	case SYS_prctl:
	case SYS_seccomp:
	case SYS_exit:
	case SYS_exit_group:
	case SYS_capset:
		return ONE_THREAD;
	case SYS_setuid:
	case SYS_setgid:
	case SYS_setreuid:
	case SYS_setregid:
	case SYS_setresuid:
	case SYS_setresgid:
	case SYS_setgroups:
	case SYS_unshare:
		return CUTS_OFF | ONE_THREAD;
	case SYS_setns:
	case SYS_landlock_restrict_self:
		return CUTS_OFF | HIDES_FILES | ONE_THREAD;
	case SYS_chroot:
	case SYS_pivot_root:
		return CUTS_OFF | HIDES_FILES;
	default:
		return 0;
	}
}

typedef long system_call(long number, long a, long b, long c, long d, long e, long f);

/* An allocator may call `syscall` while it starts, when dlsym must not run. */
static NOINLINE long call_without_libc(long number, long a, long b, long c, long d, long e, long f)
{
	long result = raw_system_call(number, a, b, c, d, e, f);

	if (result >= 0 || result < -4095)
		return result;
	errno = (int)-result;
	return -1;
}

static ALWAYS_INLINE system_call *next_system_call(void)
{
	return next.syscall ? (system_call *)(void *)next.syscall : call_without_libc;
}

static NOINLINE long call_restricting(long number, long a, long b, long c, long d, long e, long f)
{
	struct restriction restriction = {0};
	long result;

	if (number == SYS_exit || number == SYS_exit_group)
		lifecycle_note_raw_exit((int)a, number == SYS_exit_group);
	else if (number == SYS_prctl)
		restriction = begin_prctl(a, b, c);
	else if (number != SYS_seccomp)
		restriction = begin(effects_of(number), (struct sandbox_loss){0});
	else if ((int)a == SECCOMP_SET_MODE_FILTER ||
		 ((int)a == SECCOMP_SET_MODE_STRICT && !(int)b))
		restriction = begin_seccomp((int)a == SECCOMP_SET_MODE_STRICT, (const void *)c);
	result = next_system_call()(number, a, b, c, d, e, f);
	return end(&restriction, result);
}

/* libseccomp, libcap and Landlock's users come this way. Any other call is one jump away. */
EXPORT system_call interposed_syscall __asm__("syscall");

long interposed_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	return (effects_of(number) ? call_restricting : next_system_call())(number, a, b, c, d, e,
									    f);
}

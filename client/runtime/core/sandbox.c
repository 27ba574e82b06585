#include "client/runtime/core/sandbox.h"

#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "client/runtime/arch/cpu.h"
#include "client/runtime/core/seccomp.h"

#define ANY SECCOMP_ANY_ARGUMENT
#define READ_WRITE (PROT_READ | PROT_WRITE)
/* Arguments are listed only for the calls that filters commonly tell apart by them. */
#define CALL(need, name)                           \
	{                                          \
		need,                              \
		{                                  \
			SYS_##name,                \
			{                          \
				ANY, ANY, ANY, ANY \
			}                          \
		}                                  \
	}
#define CALL_WITH(need, name, ...)          \
	{                                   \
		need,                       \
		{                           \
			SYS_##name,         \
			{                   \
				__VA_ARGS__ \
			}                   \
		}                           \
	}

static const struct {
	enum need need;
	struct seccomp_call call;
} calls[] = {
	CALL_WITH(NEED_MAP, mmap, ANY, ANY, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS),
	CALL_WITH(NEED_MAP, mmap, ANY, ANY, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED),
	CALL_WITH(NEED_MAP, mmap, ANY, ANY, READ_WRITE,
		  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE),
	CALL(NEED_MAP, munmap),
	CALL(NEED_REMAP, mremap),
	CALL(NEED_ADVICE, madvise),
	CALL(NEED_STACK_PROBE, rt_sigprocmask),
	CALL(NEED_IDS, getpid),
	CALL(NEED_IDS, gettid),
	CALL(NEED_IDS, tgkill),
	CALL(NEED_SLEEP, nanosleep),
	CALL(NEED_SLEEP, futex),
	CALL(NEED_SLEEP, membarrier),
	CALL(NEED_CLOCK, clock_gettime),
	CALL(NEED_FILES, openat),
	CALL(NEED_FILES, close),
	CALL(NEED_FILES, read),
	CALL(NEED_FILES, pread64),
	{NEED_FILES, {CPU_SYS_READLINK, {ANY, ANY, ANY, ANY}}},
	CALL(NEED_FILES, fstat),
	CALL(NEED_FILES, newfstatat),
	CALL(NEED_FILES, fcntl),
	CALL_WITH(NEED_DAEMON, socket, AF_UNIX, ANY, 0, ANY),
	CALL_WITH(NEED_DAEMON, mmap, ANY, ANY, READ_WRITE, MAP_SHARED | MAP_FIXED),
	CALL(NEED_DAEMON, connect),
	CALL(NEED_DAEMON, setsockopt),
	CALL(NEED_DAEMON, sendmsg),
	CALL(NEED_DAEMON, recvfrom),
	{NEED_DAEMON, {CPU_SYS_POLL, {ANY, ANY, ANY, ANY}}},
	CALL(NEED_DAEMON, memfd_create),
	CALL(NEED_DAEMON, ftruncate),
	CALL(NEED_DAEMON, pwrite64),
	CALL(NEED_DAEMON, prlimit64),
	CALL(NEED_DAEMON, getrandom),
	CALL(NEED_DAEMON, write),
	CALL(NEED_DAEMON, fchmod),
	CALL(NEED_DAEMON, renameat),
	CALL(NEED_DAEMON, unlinkat),
	CALL(NEED_THREAD, clone),
	CALL(NEED_THREAD, clone3),
	CALL(NEED_THREAD, mmap),
	CALL(NEED_THREAD, mprotect),
	CALL_WITH(NEED_PROTECT, mprotect, ANY, ANY, READ_WRITE, ANY),
	CALL_WITH(NEED_PROTECT, mprotect, ANY, ANY, PROT_READ, ANY),
	CALL(NEED_THREAD, rseq),
	CALL(NEED_THREAD, set_robust_list),
	CALL(NEED_THREAD, rt_sigaction),
	CALL(NEED_THREAD, close_range),
	CALL(NEED_THREAD, prctl),
	CALL(NEED_THREAD, capget),
	CALL(NEED_THREAD, sched_yield),
	CALL(NEED_THREAD, exit),
};

_Atomic unsigned sandbox_forbidden;

/* What the filters so far forbid, and what they punish with more than an error. */
static _Atomic unsigned lasting, fatal;
static _Atomic unsigned changes; /* in progress */

struct sandbox_loss sandbox_judge(const struct sock_fprog *filter)
{
	struct sandbox_loss loss = {0};

	for (size_t i = 0; i < COUNT_OF(calls); i++) {
		enum seccomp_verdict verdict = seccomp_judge(filter, &calls[i].call);

		if (verdict != VERDICT_ALLOWED)
			loss.forbidden |= calls[i].need;
		if (verdict == VERDICT_FATAL)
			loss.fatal |= calls[i].need;
	}
	return loss;
}

void sandbox_begin_change(struct sandbox_loss loss)
{
	if (!loss.forbidden)
		return;
	changes++;
	sandbox_forbidden |= loss.forbidden;
}

void sandbox_end_change(struct sandbox_loss loss, bool has_succeeded)
{
	if (has_succeeded) {
		lasting |= loss.forbidden;
		fatal |= loss.fatal;
	}
	if (!--changes && !has_succeeded)
		sandbox_forbidden = lasting;
}

bool sandbox_allowed_before(unsigned needs)
{
	return !(lasting & needs);
}

bool sandbox_kills_next_runtime(void)
{
	return fatal & (NEEDS_OF_DELIVERY | NEED_PROTECT);
}

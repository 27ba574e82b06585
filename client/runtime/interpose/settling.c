#include "client/runtime/interpose/settling.h"

#include <sys/epoll.h>
#include <unistd.h>

#include "client/runtime/core/inheritance.h"
#include "client/runtime/core/sandbox.h"
#include "client/runtime/interpose/next.h"
#include "client/runtime/report/delivery.h"

#define PASSED_ON(X) X(setsid) X(epoll_create) X(epoll_create1)
DEFINE_NEXT(settling_resolve, PASSED_ON)

/* The caller may be a vfork child, or a clone with no thread-local storage. */
static bool has_unclaimed_blocks(void)
{
	return this_process.has_unclaimed_blocks && sandbox_allows(NEED_IDS) &&
	       runtime_owns_process() && !this_thread.locked;
}

void settling_report(void)
{
	if (!has_unclaimed_blocks())
		return;
	runtime_enter();
	inheritance_claim();
	runtime_leave();
	delivery_check_if_due();
}

EXPORT pid_t setsid(void)
{
	/* The leader of a new session often forks once more, and leaves. */
	if (has_unclaimed_blocks())
		inheritance_expect_daemon();
	settling_report();
	return NEXT(setsid)();
}

EXPORT int epoll_create(int size)
{
	settling_report();
	return NEXT(epoll_create)(size);
}

EXPORT int epoll_create1(int flags)
{
	settling_report();
	return NEXT(epoll_create1)(flags);
}

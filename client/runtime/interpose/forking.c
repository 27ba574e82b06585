/*
 * A child normally gets none of the runtime's state, and begins anew. But a signal handler can fork
 * while its thread is inside the runtime, and that child goes back there when the handler returns.
 * So it inherits everything, finishes the call on its own copy, and is not profiled afterwards.
 */
#include "client/runtime/interpose/forking.h"

#include <pthread.h>
#include <unistd.h>

#include "client/runtime/core/inheritance.h"
#include "client/runtime/core/pages.h"
#include "client/runtime/core/settings.h"
#include "client/runtime/core/shared.h"
#include "client/runtime/interpose/confinement.h"
#include "client/runtime/interpose/next.h"
#include "client/runtime/interpose/track.h"

#define PASSED_ON(X) X(_Fork)
DEFINE_NEXT(forking_resolve, PASSED_ON)

static void (*begin_profiled_child)(void);

static bool interrupts_runtime(void)
{
	return this_thread.locked && this_process.tracking;
}

static void before_fork(void)
{
	if (this_process.tracking && (this_thread.locked || confinement_cuts_off_children()))
		runtime_note_gap(GAP_CHILD);
	if (interrupts_runtime())
		pages_pass_on_fork(true);
	inheritance_prepare();
}

static void in_parent(void)
{
	if (interrupts_runtime())
		pages_pass_on_fork(false);
}

/* Returns whether the child has inherited the runtime's state. If not, its worker is gone too. */
static bool set_aside_if_inherited(void)
{
	/* A plain read of the wiped page would cost a fault more than a write does. */
	if (!__atomic_fetch_add(&this_process.pid, 0, __ATOMIC_RELAXED)) {
		this_thread.worker = NULL;
		return false;
	}
	this_process.tracking = false;
	this_process.pid = -1;
	this_process.is_stray = true;
	__memprofd_switch.is_fixed = true;
	shared_detach();
	track_nothing();
	return true;
}

static IN_EVERY_CHILD void in_child(void)
{
	if (set_aside_if_inherited())
		return;
	if (__memprofd_switch.state == SWITCH_ON && !confinement_cuts_off_children() &&
	    !settings.leaves_children) {
		begin_profiled_child();
		return;
	}
	if (__memprofd_switch.state == SWITCH_ON)
		__memprofd_switch.state = SWITCH_STOPPED;
	track_nothing();
}

void forking_watch(void (*begin_child)(void))
{
	begin_profiled_child = begin_child;
	pthread_atfork(before_fork, in_parent, in_child);
}

/* It runs no handlers. Its child may call only what is safe in a signal handler, so not malloc. */
EXPORT pid_t _Fork(void)
{
	bool interrupts = interrupts_runtime();
	pid_t child;

	if (interrupts)
		pages_pass_on_fork(true);
	if (!(child = NEXT(_Fork)()))
		set_aside_if_inherited();
	else if (interrupts)
		pages_pass_on_fork(false);
	return child;
}

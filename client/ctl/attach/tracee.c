#include "client/ctl/attach/tracee.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "proto/base/clock.h"

/* Code may use this much below the stack pointer. */
#define RED_ZONE_BYTES 128
#define SYSTEM_CALL_STOP (SIGTRAP | 0x80)
#define WAIT_MS (10 * SECOND_MS)

/* The status of the thread's next stop, or -ESRCH or -ETIMEDOUT. SIGCHLD must be blocked. */
static int await_stop(const struct tracee *tracee)
{
	int64_t deadline_ms = monotonic_ms() + WAIT_MS;
	sigset_t child;
	pid_t found;
	int status;

	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	while (!(found = waitpid(tracee->thread, &status, __WALL | WNOHANG))) {
		if (monotonic_ms() > deadline_ms)
			return -ETIMEDOUT;
		sigtimedwait(&child, NULL, &(struct timespec){.tv_nsec = 10000000});
	}
	return found > 0 && WIFSTOPPED(status) ? status : -ESRCH;
}

static bool is_trap(int status)
{
	return status >> 16 == PTRACE_EVENT_STOP;
}

/* The signal that a stop has held back, or 0. */
static uintptr_t signal_of(int status)
{
	return is_trap(status) || WSTOPSIG(status) == SYSTEM_CALL_STOP
		       ? 0
		       : (uintptr_t)WSTOPSIG(status);
}

int tracee_stop(struct tracee *tracee, const struct target *target, pid_t thread,
		struct problem *problem)
{
	int status;

	tracee->target = target;
	tracee->thread = thread;
	tracee->has_called = tracee->is_lost = false;
	if (ptrace(PTRACE_SEIZE, thread, NULL, (uintptr_t)PTRACE_O_TRACESYSGOOD) < 0) {
		/* A thread that is ending, or is the kernel's own, refuses too. */
		if (errno == ESRCH || thread != target->pid)
			return -EAGAIN;
		problem_describe(problem, "no permission to trace process %d", thread);
		problem_hint(problem, "use sudo, and end any debugger or strace that has it");
		return -EPERM;
	}
	ptrace(PTRACE_INTERRUPT, thread, NULL, NULL);
	if ((status = await_stop(tracee)) == -ETIMEDOUT) {
		problem_describe(problem, "thread %d is stuck in the kernel", thread);
		problem_hint(problem, "try again once 'ps -L' no longer shows it in state D");
		return status;
	}
	if (status >= 0 && is_trap(status) && registers_read(thread, &tracee->saved)) {
		tracee->data_start = tracee->saved.sp - RED_ZONE_BYTES;
		return 0;
	}
	ptrace(PTRACE_DETACH, thread, NULL, status < 0 ? 0 : signal_of(status));
	return -EAGAIN;
}

static bool block_signals(const struct tracee *tracee, uint64_t signals)
{
	return ptrace(PTRACE_SETSIGMASK, tracee->thread, sizeof signals, &signals) == 0;
}

/* Until the last of these steps, the thread would still go through rt_sigreturn. */
void tracee_release(struct tracee *tracee)
{
	if (tracee->has_called && !tracee->is_lost &&
	    registers_write_vectors(tracee->thread, &tracee->saved) &&
	    block_signals(tracee, tracee->saved.blocked_signals))
		registers_write_general(tracee->thread, &tracee->saved);
	ptrace(PTRACE_DETACH, tracee->thread, NULL, NULL);
}

uintptr_t tracee_push(struct tracee *tracee, const void *bytes, size_t size)
{
	/* The frame of the last call must stay whole until the next one has its own. */
	tracee->data_start = (tracee->data_start - size) / 64 * 64;
	return target_write(tracee->target, tracee->data_start, bytes, size) ? tracee->data_start
									     : 0;
}

static bool begin_call(struct tracee *tracee, struct thread_call *call)
{
	static uint8_t frame[REGISTERS_FRAME_BYTES];
	struct thread_registers *saved = &tracee->saved;
	uintptr_t top = tracee->data_start / 64 * 64;

	if (!tracee->has_called &&
	    (!registers_read_vectors(tracee->thread, saved) ||
	     ptrace(PTRACE_GETSIGMASK, tracee->thread, sizeof saved->blocked_signals,
		    &saved->blocked_signals) < 0))
		return false;
	call->sigreturn = tracee->target->sigreturn;
	call->frame = tracee->data_start = registers_make_frame(saved, top, call->sigreturn, frame);
	if (!target_write(tracee->target, call->frame, frame, top - call->frame) ||
	    !registers_begin_call(tracee->thread, saved, call))
		return false;
	tracee->has_called = true;
	return block_signals(tracee, UINT64_MAX);
}

/* Lets the thread run up to the rt_sigreturn of our frame. */
static bool await_return(struct tracee *tracee, uintptr_t frame)
{
	int64_t deadline_ms = monotonic_ms() + WAIT_MS;
	struct __ptrace_syscall_info call;
	int status = 0;

	/* A thread can also stop again and again without ever returning. */
	while (monotonic_ms() <= deadline_ms &&
	       ptrace(PTRACE_SYSCALL, tracee->thread, NULL, status ? signal_of(status) : 0) == 0 &&
	       (status = await_stop(tracee)) >= 0) {
		if (WSTOPSIG(status) != SYSTEM_CALL_STOP ||
		    ptrace(PTRACE_GET_SYSCALL_INFO, tracee->thread, sizeof call, &call) <= 0)
			continue;
		if (call.op == PTRACE_SYSCALL_INFO_EXIT)
			tracee->last_result = call.exit.rval;
		else if (call.entry.nr == SYS_rt_sigreturn &&
			 call.stack_pointer - frame <= sizeof frame)
			return true;
	}
	return false;
}

/*
 * rt_sigreturn would forget how much of a sleep is left. So while we live, we put the registers
 * back ourselves, at the same kind of stop as we took them from.
 */
static bool stop_before_return(struct tracee *tracee)
{
	int status = 0;

	if (!registers_put_off_return(tracee->thread, tracee->target->sigreturn))
		return false;
	while (status >= 0 && !is_trap(status))
		status = ptrace(PTRACE_INTERRUPT, tracee->thread, NULL, NULL) == 0 &&
					 ptrace(PTRACE_CONT, tracee->thread, NULL,
						status ? signal_of(status) : 0) == 0
				 ? await_stop(tracee)
				 : -ESRCH;
	return status >= 0;
}

bool tracee_call(struct tracee *tracee, uintptr_t function,
		 const uintptr_t arguments[REGISTERS_ARGUMENTS], struct problem *problem)
{
	struct thread_call call = {.function = function};

	memcpy(call.arguments, arguments, sizeof call.arguments);
	if (!function || !begin_call(tracee, &call)) {
		problem_describe(problem, "cannot make thread %d call a function", tracee->thread);
		problem_hint(problem, "start the program with 'memprofctl run' instead");
		return false;
	}
	if (await_return(tracee, call.frame) && stop_before_return(tracee))
		return true;
	tracee->is_lost = true;
	problem_describe(problem, "thread %d has ended, or has not come back from a call in time",
			 tracee->thread);
	problem_hint(problem, "if it still runs, it returns to its own work when the call ends");
	return false;
}

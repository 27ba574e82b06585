/*
 * One thread, stopped under ptrace while the others run on. A call that it is made to make returns
 * into rt_sigreturn, with a frame that holds its old registers. So if memprofctl dies at any point,
 * the thread finishes the call and goes back to its work by itself.
 */
#pragma once

#include "client/ctl/attach/target.h"
#include "client/runtime/arch/registers.h"

/* What a thread must have left of its stack, for our data and for the calls. */
#define TRACEE_STACK_BYTES ((size_t)80 << 10)

struct tracee {
	const struct target *target;
	pid_t thread;
	uintptr_t data_start; /* the lowest byte that tracee_push has used */
	bool has_called, is_lost;
	long last_result; /* of the last system call that a call made */
	struct thread_registers saved;
};

/* Returns 0; -EAGAIN if the thread has ended or was taking a signal; or another errno with the
 * reason. */
int tracee_stop(struct tracee *tracee, const struct target *target, pid_t thread,
		struct problem *problem);

/* Restores the thread, and lets it run. */
void tracee_release(struct tracee *tracee);

/* Copies data to the unused part of its stack, and returns the address; or 0. */
uintptr_t tracee_push(struct tracee *tracee, const void *bytes, size_t size);

/* Has the thread call a function. What that returns is lost. */
bool tracee_call(struct tracee *tracee, uintptr_t function,
		 const uintptr_t arguments[REGISTERS_ARGUMENTS], struct problem *problem);

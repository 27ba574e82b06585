/*
 * The registers of a thread that is stopped under ptrace, for `memprofctl attach`. This code runs
 * in memprofctl. Each architecture's registers.c implements it.
 */
#pragma once

#include <elf.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "proto/base/cursor.h"

#define REGISTERS_FRAME_BYTES 20000
#define REGISTERS_ARGUMENTS 4

struct thread_registers {
	struct user_regs_struct general;
	uintptr_t pc, sp, thread_pointer;
	uint64_t blocked_signals;
	/* The system call that the thread is in, or has just made; or -1. */
	long call, call_arguments[2];
	bool is_asleep; /* in that call, which it will take up again */
	unsigned vector_set;
	size_t vector_bytes;
	_Alignas(64) uint8_t vectors[16384];
};

/* Code that calls rt_sigreturn, and part of the name of the module that has it. */
extern const struct slice registers_sigreturn_code;
extern const char registers_sigreturn_module[];

/* Also hides the stop from a call such as epoll_wait, which would fail with EINTR. */
bool registers_read(pid_t thread, struct thread_registers *registers);

/* The rest of them, for a thread that is to make calls. */
bool registers_read_vectors(pid_t thread, struct thread_registers *registers);

/*
 * Fills `frame` with a signal frame from which rt_sigreturn restores the registers. Returns its
 * address, if its last byte is to lie just below `top`, which is aligned to 64 bytes.
 */
uintptr_t registers_make_frame(const struct thread_registers *registers, uintptr_t top,
			       uintptr_t sigreturn, uint8_t frame[REGISTERS_FRAME_BYTES]);

struct thread_call {
	uintptr_t function, arguments[REGISTERS_ARGUMENTS];
	uintptr_t frame, sigreturn; /* where it returns to */
};

/* In one step, so that the thread is either untouched or sure to come back by itself. */
bool registers_begin_call(pid_t thread, const struct thread_registers *saved,
			  const struct thread_call *call);

/* At the start of rt_sigreturn: makes it a getpid, after which the thread would try again. */
bool registers_put_off_return(pid_t thread, uintptr_t sigreturn);

/* For the implementations. Returns the size of the set, or 0. */
static inline size_t registers_get(pid_t thread, unsigned set, void *bytes, size_t room)
{
	struct iovec place = {bytes, room};

	return ptrace(PTRACE_GETREGSET, thread, (uintptr_t)set, &place) == 0 ? place.iov_len : 0;
}

static inline bool registers_set(pid_t thread, unsigned set, const void *bytes, size_t size)
{
	return ptrace(PTRACE_SETREGSET, thread, (uintptr_t)set,
		      &(struct iovec){(void *)bytes, size}) == 0;
}

static inline bool registers_write_vectors(pid_t thread, const struct thread_registers *registers)
{
	return registers_set(thread, registers->vector_set, registers->vectors,
			     registers->vector_bytes);
}

static inline bool registers_write_general(pid_t thread, const struct thread_registers *registers)
{
	return registers_set(thread, NT_PRSTATUS, &registers->general, sizeof registers->general);
}

/* Flags that are not valid make rt_sigreturn leave the thread's signal stack as it is. */
#define REGISTERS_SAME_SIGNAL_STACK ((stack_t){.ss_flags = SS_ONSTACK | SS_DISABLE})

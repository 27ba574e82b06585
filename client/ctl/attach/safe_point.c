#include "client/ctl/attach/safe_point.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "client/ctl/inspect/running.h"
#include "proto/base/clock.h"
#include "proto/base/machine.h"

#define MAX_FRAMES 1024
#define PAUSE_NS 200000
#define MAX_LOADER_STATE_BYTES 16384

struct walk {
	Dwfl *modules;
	uintptr_t sigreturn;
	size_t depth;
	size_t inner_libc; /* how many frames of libc the stack starts with */
	bool in_libc, calls_back, is_cut_at_signal, in_plain_syscall;
	unsigned roles; /* a bit for each that has a frame */
};

/* glibc's frames at the root of a stack hold no lock. Any others that call back might. */
static bool starts_thread(const char *function)
{
	return function && strstr(function, "__libc_start_main");
}

static int note_frame(Dwfl_Frame *frame, void *argument)
{
	struct walk *walk = argument;
	const char *function;
	enum module_role role;
	Dwfl_Module *module;
	bool is_exact;
	Dwarf_Addr pc;

	if (!dwfl_frame_pc(frame, &pc, &is_exact))
		return DWARF_CB_ABORT;
	/* There a signal's frame has no table, so what it has interrupted is unknown. */
	if (MACHINE_ELF == EM_AARCH64 && pc == walk->sigreturn) {
		walk->calls_back = true;
		walk->is_cut_at_signal = true;
		return DWARF_CB_ABORT;
	}
	pc -= !is_exact;
	role = target_role_of(module = dwfl_addrmodule(walk->modules, pc));
	function = role == ROLE_LIBC ? dwfl_module_addrname(module, pc) : NULL;
	walk->roles |= 1U << (function && strstr(function, "malloc") ? ROLE_ALLOCATOR : role);
	if (!walk->depth)
		walk->in_plain_syscall = function && strcmp(function, "syscall") == 0;
	if (role == ROLE_LIBC && walk->inner_libc == walk->depth)
		walk->inner_libc++;
	else if (role == ROLE_LIBC)
		walk->in_libc = true;
	else
		walk->calls_back |= walk->in_libc;
	return ++walk->depth == MAX_FRAMES || starts_thread(function) ? DWARF_CB_ABORT
								      : DWARF_CB_OK;
}

/* A walk ends early at code without unwind tables, such as a JIT's. */
static struct walk walk_stack(const struct tracee *tracee)
{
	struct walk walk = {tracee->target->modules, .sigreturn = tracee->target->sigreturn};

	dwfl_getthread_frames(walk.modules, tracee->thread, note_frame, &walk);
	return walk;
}

/* libc waits for its own locks, malloc's among them, with a plain FUTEX_WAIT. */
static bool is_idle_in_libc(const struct thread_registers *registers, const struct walk *walk)
{
	switch (registers->call) {
	case SYS_futex:
		return registers->is_asleep &&
		       (walk->in_plain_syscall ||
			(registers->call_arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET);
	case SYS_read:
	case SYS_write:
	case SYS_recvfrom:
	case SYS_sendto:
	case SYS_sched_yield:
		return registers->is_asleep || walk->inner_libc == 1;
	default:
		return registers->is_asleep;
	}
}

/* The layout of the loader's state is private, but a recursive mutex that is held is unmistakable.
 */
static bool loader_is_locked(const struct target *target)
{
	uint8_t state[MAX_LOADER_STATE_BYTES];
	size_t size = MIN(target->loader_state_bytes, sizeof state);
	pthread_mutex_t mutex;

	if (!target_read(target, target->loader_state, state, size))
		return true;
	for (size_t at = 0; at + sizeof mutex <= size; at += sizeof(void *)) {
		memcpy(&mutex, state + at, sizeof mutex);
		if (mutex.__data.__kind == PTHREAD_MUTEX_RECURSIVE &&
		    (mutex.__data.__lock == 1 || mutex.__data.__lock == 2) &&
		    mutex.__data.__count && mutex.__data.__owner > 0 && mutex.__data.__nusers == 1)
			return true;
	}
	return false;
}

/* Only a thread's own stack has a known size. A coroutine's may end anywhere. */
static bool has_stack_left(const struct tracee *tracee)
{
	uintptr_t sp = tracee->saved.sp, pointer = tracee->saved.thread_pointer, start = 0, end = 0,
		  below = 0;
	char path[64], *line = NULL, *rest;
	bool is_main = false, has_guard = false, is_guard = false;
	struct rlimit limit = {0};
	size_t room = 0;
	FILE *maps;

	snprintf(path, sizeof path, "/proc/%d/maps", tracee->target->pid);
	if (!(maps = fopen(path, "re")))
		return false;
	while (end <= sp && getline(&line, &room, maps) > 0) {
		below = end;
		start = strtoul(line, &rest, 16);
		end = strtoul(rest + 1, &rest, 16);
		has_guard = is_guard && below == start;
		is_guard = strncmp(rest, " ---", 4) == 0;
		is_main = strstr(rest, " [stack]\n");
	}
	free(line);
	fclose(maps);
	if (is_main)
		return prlimit(tracee->target->pid, RLIMIT_STACK, NULL, &limit) < 0
			       ? sp - start > TRACEE_STACK_BYTES
			       : end - sp + TRACEE_STACK_BYTES < limit.rlim_cur;
	return has_guard && sp < pointer && pointer < end && sp - start > TRACEE_STACK_BYTES;
}

/* NULL at a safe point. */
static const char *obstacle_of(const struct tracee *tracee)
{
	struct walk walk = walk_stack(tracee);

	if (walk.roles & 1U << ROLE_LOADER || loader_is_locked(tracee->target))
		return "a thread is inside the dynamic loader";
	if (walk.roles & (1U << ROLE_ALLOCATOR | 1U << ROLE_RUNTIME))
		return "its threads are inside the allocator";
	if (walk.calls_back)
		return "its threads are in a signal handler, or in a callback of libc";
	if (!walk.depth || (walk.inner_libc && !is_idle_in_libc(&tracee->saved, &walk)))
		return "its threads are inside libc, and may hold its locks";
	return has_stack_left(tracee) ? NULL
				      : "its threads are on small stacks, or those of coroutines";
}

static void pause_briefly(void)
{
	nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
}

static bool give_up(const struct target *target, const char *obstacle, struct problem *problem)
{
	problem_describe(problem, "process %d came to no safe point in time: %s", target->pid,
			 obstacle);
	problem_hint(problem, "try again with a longer --wait, or start it with 'memprofctl run'");
	return false;
}

bool safe_point_await(const struct target *target, struct tracee *tracee, struct problem *problem)
{
	int64_t deadline_ms = monotonic_ms() + target->patience_ms;
	const char *obstacle = "it has ended";
	struct buf threads = {0};
	int rc = -EAGAIN;

	do {
		target_list_threads(target, &threads);
		for (size_t i = 0; rc == -EAGAIN && i < BUF_COUNT(&threads, pid_t); i++) {
			/* While the loader is locked, no thread need be disturbed. */
			if (loader_is_locked(target)) {
				obstacle = "a thread is inside the dynamic loader";
				break;
			}
			rc = tracee_stop(tracee, target, BUF_ITEMS(&threads, pid_t)[i], problem);
			if (rc == 0 && (obstacle = obstacle_of(tracee))) {
				tracee_release(tracee);
				rc = -EAGAIN;
			}
		}
		if (rc == -EAGAIN)
			pause_briefly();
	} while (rc == -EAGAIN && threads.size && monotonic_ms() < deadline_ms);
	buf_free(&threads);
	return rc == -EAGAIN ? give_up(target, obstacle, problem) : rc == 0;
}

/* Not if it has ended, or is a worker of io_uring, which cannot be traced. */
static bool runs_program(pid_t thread)
{
	char *name = running_status(thread, "Name"), *state = running_status(thread, "State");
	bool runs = name && state && !strchr("ZX", state[0]) &&
		    strncmp(name, "iou-", strlen("iou-")) != 0;

	free(name);
	free(state);
	return runs;
}

bool safe_point_visit_all(const struct target *target,
			  void (*visit)(const struct tracee *tracee, void *argument),
			  void *argument, struct problem *problem)
{
	int64_t deadline_ms = monotonic_ms() + target->patience_ms;
	struct buf threads = {0};
	struct tracee tracee;
	int rc = 0;

	target_list_threads(target, &threads);
	for (size_t i = 0; i < BUF_COUNT(&threads, pid_t) && (rc == 0 || rc == -EAGAIN);
	     i += rc == 0) {
		pid_t thread = BUF_ITEMS(&threads, pid_t)[i];

		if ((rc = tracee_stop(&tracee, target, thread, problem)) == 0) {
			struct walk walk = walk_stack(&tracee);

			if (walk.roles & 1U << ROLE_RUNTIME || walk.is_cut_at_signal)
				rc = -EAGAIN;
			else
				visit(&tracee, argument);
			tracee_release(&tracee);
		} else if (rc == -EAGAIN && !runs_program(thread)) {
			rc = 0;
		}
		if (rc == -EAGAIN && monotonic_ms() > deadline_ms)
			break;
		if (rc == -EAGAIN)
			pause_briefly();
	}
	buf_free(&threads);
	return rc == -EAGAIN ? give_up(target, "a thread stays inside the runtime", problem)
			     : rc == 0;
}

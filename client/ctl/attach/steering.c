#include "client/ctl/attach/steering.h"

#include <string.h>

#include "client/ctl/attach/loading.h"
#include "client/ctl/attach/obstacles.h"
#include "client/ctl/attach/safe_point.h"
#include "proto/base/clock.h"

#define MAX_THREAD_BYTES 1024

struct remote_runtime {
	uintptr_t switch_address, obey;
	struct runtime_switch seen;
};

static bool find_runtime(const struct target *target, struct remote_runtime *runtime,
			 struct problem *problem)
{
	runtime->switch_address = target_symbol(target->runtime, SWITCH_SYMBOL, NULL);
	runtime->obey = target_symbol(target->runtime, OBEY_SYMBOL, NULL);
	if (!runtime->obey ||
	    !target_read(target, runtime->switch_address, &runtime->seen, sizeof runtime->seen) ||
	    runtime->seen.version != ORDERS_VERSION ||
	    (uint64_t)runtime->seen.thread_bytes > MAX_THREAD_BYTES) {
		problem_describe(problem, "process %d has the runtime of another release",
				 target->pid);
		problem_hint(problem, "restart it to get this one");
		return false;
	}
	if (!runtime->seen.is_fixed)
		return true;
	problem_describe(problem,
			 "process %d counts accesses or idle time, which cannot be switched off",
			 target->pid);
	problem_hint(problem, "restart it without");
	return false;
}

static bool give_once(const struct target *target, const struct remote_runtime *runtime,
		      struct orders *orders, bool lends_socket, struct problem *problem)
{
	struct tracee tracee;
	uintptr_t address;
	bool has_returned;

	orders->outcome = OUTCOME_NONE;
	orders->channel[0] = orders->channel[1] = -1;
	if (!safe_point_await(target, &tracee, problem))
		return false;
	has_returned = !lends_socket || loading_lend_file(&tracee, orders->socket.sun_path,
							  orders->channel, problem);
	address = has_returned ? tracee_push(&tracee, orders, sizeof *orders) : 0;
	has_returned = has_returned &&
		       tracee_call(&tracee, address ? runtime->obey : 0,
				   (const uintptr_t[REGISTERS_ARGUMENTS]){address}, problem);
	if (has_returned)
		target_read(target, address + offsetof(struct orders, outcome), &orders->outcome,
			    sizeof orders->outcome);
	tracee_release(&tracee);
	return has_returned;
}

static bool give(const struct target *target, const struct remote_runtime *runtime,
		 struct orders *orders, struct problem *problem)
{
	int64_t deadline_ms = monotonic_ms() + target->patience_ms;
	bool lends_socket = false;

	while (give_once(target, runtime, orders, lends_socket, problem)) {
		if (orders->outcome == OUTCOME_DONE)
			return true;
		if (orders->outcome == OUTCOME_NEEDS_SOCKET && !lends_socket) {
			lends_socket = true;
		} else if (orders->outcome != OUTCOME_LOADER_BUSY || monotonic_ms() > deadline_ms) {
			problem_describe(problem, "the runtime in process %d %s", target->pid,
					 orders->outcome == OUTCOME_NEEDS_SOCKET
						 ? "cannot reach the daemon's socket"
					 : orders->outcome == OUTCOME_LOADER_BUSY
						 ? "found it loading libraries all the time"
					 : orders->outcome == OUTCOME_WRONG_STATE
						 ? "was switched by someone else meanwhile"
						 : "could not start");
			problem_hint(problem,
				     "try again; the program's standard error may say more");
			return false;
		}
	}
	return false;
}

/* A thread's state points into the old tables, and may tell it to pass all its calls on. */
static void reset_thread(const struct tracee *tracee, void *argument)
{
	static const uint8_t zeros[MAX_THREAD_BYTES];
	const struct runtime_switch *seen = argument;
	uintptr_t pointer = tracee->saved.thread_pointer;
	uint64_t mark;

	if (target_read(tracee->target, pointer + (uintptr_t)seen->mark_offset, &mark,
			sizeof mark) &&
	    mark == THREAD_MARK)
		target_write(tracee->target, pointer + (uintptr_t)seen->thread_offset, zeros,
			     (size_t)seen->thread_bytes);
}

static bool prepare_threads(const struct target *target, struct remote_runtime *runtime,
			    struct problem *problem)
{
	target_write(target,
		     runtime->switch_address + offsetof(struct runtime_switch, expects_start),
		     &(uint32_t){true}, sizeof(uint32_t));
	return safe_point_visit_all(target, reset_thread, &runtime->seen, problem);
}

bool steering_attach(struct target *target, struct orders *orders, bool *was_so,
		     struct problem *problem)
{
	struct remote_runtime runtime;
	bool was_loaded;

	if (!obstacles_allow_runtime(target, problem) || !target_read_modules(target, problem))
		return false;
	if ((was_loaded = target->runtime) && !find_runtime(target, &runtime, problem))
		return false;
	if ((*was_so = was_loaded && runtime.seen.state == SWITCH_ON))
		return true;
	orders->order = ORDER_START;
	return obstacles_allow_calls(target, problem) &&
	       (was_loaded ? prepare_threads(target, &runtime, problem)
			   : loading_load_runtime(target, problem) &&
				     find_runtime(target, &runtime, problem)) &&
	       give(target, &runtime, orders, problem);
}

static void leave_alone(const struct tracee *tracee UNUSED, void *argument UNUSED)
{
}

bool steering_detach(struct target *target, bool *was_so, struct problem *problem)
{
	static struct orders orders;
	struct remote_runtime runtime;
	struct problem ignored;

	if (!target_read_modules(target, problem))
		return false;
	if (!target->runtime) {
		problem_describe(problem, "process %d does not have the runtime", target->pid);
		problem_hint(problem, "'memprofctl processes' lists those that do");
		return false;
	}
	if (!find_runtime(target, &runtime, problem))
		return false;
	*was_so = runtime.seen.state != SWITCH_ON;
	if (runtime.seen.state == SWITCH_OFF)
		return true;
	orders.order = ORDER_STOP;
	if (!obstacles_allow_calls(target, problem) || !give(target, &runtime, &orders, problem))
		return false;
	/* If this fails, the tables stay until the next attach. */
	orders.order = ORDER_RELEASE;
	if (safe_point_visit_all(target, leave_alone, NULL, &ignored))
		give(target, &runtime, &orders, &ignored);
	return true;
}

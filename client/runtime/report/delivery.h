/*
 * Gets the shared table to a daemon, on the program's own threads and with no descriptor left open:
 * at the start, at a sample now and then, before the program confines itself, and at the end.
 */
#pragma once

#include "client/runtime/core/runtime.h"
#include "proto/wire/wire.h"

/* `republish` writes the allocator statistics to the table again, after it has moved. */
void delivery_init(void (*republish)(void));

/* Offers the table if no daemon has it, and sends new modules' files. It never waits. */
void delivery_check(void);

/* After a sample, outside all locks. The sample has brought the thread's `age_ms` up to date. */
static ALWAYS_INLINE void delivery_check_if_due(void)
{
	if (UNLIKELY(this_thread.age_ms >=
		     atomic_load_explicit(&this_process.next_check_ms, memory_order_relaxed)))
		delivery_check();
}

/* The daemon may soon be out of reach, and with `hides_files` the modules' files too. */
void delivery_prepare(bool hides_files);

/* Has the daemon read the table now, and waits briefly until it has. */
void delivery_report(void);

/* Waits until no thread is in the middle of a delivery. */
void delivery_settle(void);

/* Whether the daemon that has the table can no longer be reached. */
bool delivery_is_cut_off(void);

/* The process exits or is about to exec; or, with WIRE_RUNNING, the exec has failed. */
void delivery_end(enum wire_ending ending, int64_t exit_status);

/* The same without a system call, or a look at the thread. The caller may be a vfork child. */
void delivery_end_unsure(enum wire_ending ending, int64_t exit_status);

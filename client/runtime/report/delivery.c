#include "client/runtime/report/delivery.h"

#include <poll.h>

#include "client/runtime/arch/stack.h"
#include "client/runtime/core/age.h"
#include "client/runtime/core/contexts.h"
#include "client/runtime/core/inheritance.h"
#include "client/runtime/core/settings.h"
#include "client/runtime/core/shared.h"
#include "client/runtime/core/signals.h"
#include "client/runtime/report/offer.h"

#define CHECK_EVERY_MS SECOND_MS
#define RECONNECT_MS 25
#define STACK_BYTES ((size_t)32 << 10)

static struct WIPED_ON_FORK {
	_Atomic bool is_taken; /* by the one thread that delivers */
	int64_t measured_ms;
	enum wire_ending ending;
	int64_t exit_status, edition;
	bool has_prepared, has_streamed;
	/* The caller may be on a coroutine's or a signal handler's small stack. */
	__attribute__((aligned(16))) char stack[STACK_BYTES];
} delivery;

static void (*republish_statistics)(void);

void delivery_init(void (*republish)(void))
{
	republish_statistics = republish;
	runtime_wipe_on_fork(&delivery, sizeof delivery);
	offer_init();
}

/* No signal handler runs meanwhile, so a thread never finds that it holds the turn itself. */
static void take_turn_for(void (*work)(void *argument), void *argument, bool waits)
{
	KEEP_ERRNO;
	BLOCK_SIGNALS;
	bool was_busy = this_thread.busy, was_locked = this_thread.locked;

	for (unsigned tries = 1; atomic_exchange(&delivery.is_taken, true); tries++) {
		if (!waits)
			return;
		lock_back_off(tries);
	}
	this_thread.busy = this_thread.locked = true;
	/* Another thread may have loaded a filter since the caller asked. */
	if (sandbox_allows(NEEDS_OF_DELIVERY) && shared_get())
		call_on_stack(argument, work, delivery.stack + STACK_BYTES);
	this_thread.busy = was_busy;
	this_thread.locked = was_locked;
	delivery.is_taken = false;
}

static void offer_anew(struct link *link)
{
	offer_table(link);
	republish_statistics();
}

static void measure_residency(void)
{
	struct residency residency = runtime_residency(false);
	struct shared_header *table = this_process.table;

	table->peak_resident_bytes = residency.peak_resident_bytes;
	table->anonymous_bytes = residency.anonymous_bytes;
	table->file_bytes = residency.file_bytes;
	table->swap_bytes = residency.swap_bytes;
	table->resident_bytes = residency.resident_bytes;
}

static void bring_up_to_date(void *hides_files)
{
	bool is_due = offer_is_due();
	struct link link;

	if (process_age_ms() - delivery.measured_ms >= settings.interval_ms) {
		delivery.measured_ms = process_age_ms();
		measure_residency();
	}
	if ((!is_due && !hides_files && !offer_has_new_files()) || !offer_open(&link, false))
		return;
	if (hides_files || !is_due)
		offer_files(&link, hides_files);
	if (is_due)
		offer_anew(&link);
	link_close(&link);
}

static void write_ending(enum wire_ending ending, int64_t exit_status)
{
	struct shared_header *table = this_process.table;

	if (ending == WIRE_RUNNING)
		shared_set_flags(SHARED_UNSURE, false);
	table->exit_status = exit_status;
	table->ended_age_ms = process_age_ns() / NS_PER_MS;
	table->ended_wall_ms = wall_ns() / NS_PER_MS;
	__atomic_store_n(&table->ending, ending, __ATOMIC_RELEASE);
	__atomic_store_n(&table->edition, ++delivery.edition, __ATOMIC_RELEASE);
}

COLD void delivery_check(void)
{
	this_process.next_check_ms = process_age_ms() + MIN(settings.interval_ms, CHECK_EVERY_MS);
	/* We are still here, so that ending was a vfork child's. */
	if (this_process.table && this_process.table->flags & SHARED_UNSURE)
		write_ending(WIRE_RUNNING, UNKNOWN);
	if (this_process.tracking && sandbox_allows(NEEDS_OF_DELIVERY) && runtime_owns_process())
		take_turn_for(bring_up_to_date, NULL, false);
}

void delivery_prepare(bool hides_files)
{
	/* Some servers change their user for each request. */
	if (!hides_files && delivery.has_prepared)
		return;
	delivery.has_prepared = true;
	if (!this_thread.locked) {
		runtime_enter();
		inheritance_claim();
		runtime_leave();
	}
	take_turn_for(bring_up_to_date, hides_files ? &delivery : NULL, true);
}

void delivery_settle(void)
{
	for (unsigned tries = 1; delivery.is_taken; tries++)
		lock_back_off(tries);
}

bool delivery_is_cut_off(void)
{
	return offer_was_made() && !offer_is_within_reach();
}

static bool is_read(bool is_synced UNUSED)
{
	return this_process.table->receipt.read_edition == delivery.edition;
}

static void ask_for_reading(void *argument UNUSED)
{
	struct link link;

	bring_up_to_date(NULL);
	__atomic_store_n(&this_process.table->edition, ++delivery.edition, __ATOMIC_RELEASE);
	if (!offer_open(&link, true))
		return;
	if (link_say(&link, WIRE_READ_NOW, -1) && (offer_is_held() || !offer_is_overdue()))
		link_await(&link, is_read);
	link_close(&link);
}

void delivery_report(void)
{
	if (sandbox_allows(NEEDS_OF_DELIVERY))
		take_turn_for(ask_for_reading, NULL, true);
}

static bool has_answered(bool is_synced)
{
	return is_synced || offer_is_held();
}

static bool is_stored(bool is_synced)
{
	return (is_synced && delivery.has_streamed) ||
	       this_process.table->receipt.stored_edition == delivery.edition;
}

/* With no daemon there is nothing to wait for, unless ours may be restarting or is just busy. */
static bool connect_at_end(struct link *link)
{
	int64_t deadline_ms = monotonic_ms() + EXIT_STALL_MS;

	while (!offer_open(link, true)) {
		bool may_come = link->error == EAGAIN ||
				(offer_was_made() && link->error == ECONNREFUSED) ||
				(offer_was_made() && link->error == ENOENT && !offer_is_held());

		if (!may_come || settings.spool_dir[0] || offer_is_kept() ||
		    monotonic_ms() + RECONNECT_MS > deadline_ms)
			return false;
		poll(NULL, 0, RECONNECT_MS);
	}
	return true;
}

/* Returns whether the daemon has confirmed that all is stored; it is asked only for a spool. */
static bool send_ending(struct link *link, enum wire_ending ending)
{
	if (!offer_stands(link))
		offer_anew(link);
	else if (offer_has_new_files())
		offer_files(link, false);
	link_say(link, WIRE_READ_NOW, -1);
	/*
	 * Without a receipt, the daemon is either slow or reads no tables. Sending the content is
	 * right for both. Before an exec, which can fail, it is better to find out which it is.
	 */
	if (ending == WIRE_EXEC && contexts_count() && !offer_is_held() &&
	    !(link_say(link, WIRE_SYNC, -1) && link_await(link, has_answered)))
		return false;
	delivery.has_streamed = !offer_is_held() && offer_content(link, ending);
	return settings.spool_dir[0] && !offer_is_kept() && link_say(link, WIRE_SYNC, -1) &&
	       link_await(link, is_stored);
}

static void deliver_ending(void *argument)
{
	const struct wire_status *status = argument;
	bool is_safe = false;
	struct link link;

	if (delivery.ending == WIRE_GOODBYE)
		return;
	delivery.ending = status->ending;
	if (status->ending == WIRE_GOODBYE)
		this_process.tracking = false;
	measure_residency();
	write_ending(status->ending, status->exit_status);
	if (status->ending == WIRE_RUNNING) {
		offer_resume();
		return;
	}
	if (connect_at_end(&link)) {
		is_safe = send_ending(&link, status->ending);
		link_close(&link);
	}
	if (settings.spool_dir[0] && !is_safe && !offer_is_kept())
		offer_to_spool(status->ending);
}

static bool is_young_and_empty(void)
{
	return this_process.forked && !(this_process.table && this_process.table->changed_ms) &&
	       !this_process.dropped && process_age_ns() / NS_PER_MS < SHARED_YOUNG_CHILD_MS;
}

IN_EVERY_CHILD void delivery_end(enum wire_ending ending, int64_t exit_status)
{
	if (!sandbox_allows(NEEDS_OF_DELIVERY) || is_young_and_empty()) {
		if (this_process.table)
			write_ending(ending, exit_status);
	} else if (this_thread.locked && ending != WIRE_GOODBYE) {
		/*
		 * A signal handler has interrupted the runtime, and will go back if the exec fails.
		 */
		delivery_end_unsure(ending, exit_status);
	} else {
		if (this_thread.locked)
			this_process.interrupted = &this_thread;
		take_turn_for(deliver_ending,
			      &(struct wire_status){.ending = ending, .exit_status = exit_status},
			      true);
	}
}

void delivery_end_unsure(enum wire_ending ending, int64_t exit_status)
{
	if (!this_process.table)
		return;
	shared_set_flags(SHARED_UNSURE, true);
	write_ending(ending, exit_status);
}

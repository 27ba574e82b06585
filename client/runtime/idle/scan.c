#include "client/runtime/idle/scan.h"

#include "client/runtime/core/age.h"
#include "client/runtime/idle/idle.h"
#include "client/runtime/idle/kernel.h"

/* However short the interval is, scans take at most this share of one core. */
#define LARGEST_SHARE 10

static struct WIPED_ON_FORK {
	int64_t started_ms, not_before_ns;
	bool is_blind;
	bool (*is_awaited)(void);
	/* A slot has several mappings if the program has changed some of its pages' flags. */
	struct idle_slot *slot;
	struct kernel_mapping whole;
} scan;

void scan_init(void)
{
	runtime_wipe_on_fork(&scan, sizeof scan);
}

bool scan_is_blind(void)
{
	return scan.is_blind;
}

/*
 * Only touched slots are cleared, so no touch of an idle one can fall between the reading and the
 * clearing. The kernel does not clear pages that are shared with another process, or locked.
 */
static void judge(struct idle_slot *slot, const struct kernel_mapping *pages)
{
	bool is_unknown = pages->is_shared || pages->is_locked;
	int64_t until_ms = slot->quiet_until_ms;

	if (!slot->block) {
		if (atomic_exchange(&slot->was_unused, true))
			slots_unmap(slot);
		return;
	}
	if (pages->is_referenced || scan.is_blind) {
		is_unknown = is_unknown || !slots_clear(slot);
		slot->quiet_until_ms = slot->quiet_since_ms = monotonic_ns() / NS_PER_MS;
	} else if (scan.started_ms > until_ms) {
		slot->rested_ms += is_unknown ? 0 : scan.started_ms - until_ms;
		slot->quiet_until_ms = scan.started_ms;
	}
	slot->is_unknown = is_unknown;
}

static bool take_mapping(const struct kernel_mapping *mapping)
{
	struct idle_slot *slot = slots_around(mapping->start);

	if (slot != scan.slot) {
		if (scan.slot)
			judge(scan.slot, &scan.whole);
		scan.slot = slot;
		scan.whole = *mapping;
	}
	scan.whole.is_referenced |= mapping->is_referenced;
	scan.whole.is_shared |= mapping->is_shared;
	scan.whole.is_locked |= mapping->is_locked;
	return !scan.is_awaited();
}

void scan_slots(bool (*is_awaited)(void))
{
	int64_t now_ns = monotonic_ns(), cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	if (!slot_region.size || now_ns < scan.not_before_ns)
		return;
	scan.started_ms = now_ns / NS_PER_MS;
	scan.is_awaited = is_awaited;
	scan.slot = NULL;
	if (kernel_has_swap())
		runtime_note_gap(GAP_IDLE_SWAP);
	/* The kernel does not say which pages are pinned. */
	scan.is_blind = kernel_has_pinned_pages();
	if (!kernel_read_mappings(slot_region.start + slot_region.size, take_mapping)) {
		scan.is_blind = true;
		idle_turn_off(GAP_IDLE_CONFINED);
	} else if (scan.is_blind) {
		runtime_note_gap(GAP_IDLE_PINNED);
	}
	if (scan.slot && !is_awaited())
		judge(scan.slot, &scan.whole);
	scan.not_before_ns = now_ns + (clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns) * LARGEST_SHARE;
}

#include "client/runtime/core/mappings.h"

#include "client/runtime/core/age.h"
#include "client/runtime/core/arena.h"
#include "client/runtime/core/figures.h"
#include "client/runtime/core/inheritance.h"
#include "client/runtime/core/ranges.h"

/* What one call has made writable. It counts as one block until its last part has gone. */
struct mapping {
	struct context *context;
	struct birth birth;
	size_t size, left;
	uint16_t cpu;
};

static struct WIPED_ON_FORK {
	struct lock lock;
	_Atomic uint64_t serial;
	struct ranges ranges;
} mappings;

void mappings_init(void)
{
	runtime_wipe_on_fork(&mappings, sizeof mappings);
}

uint64_t mappings_serial(void)
{
	return mappings.serial;
}

static struct mapping *begin_mapping(size_t size, struct call_site site)
{
	struct context *context;
	struct mapping *mapping;

	inheritance_claim();
	if ((context = contexts_of_mapping(site)) && (mapping = arena_zeroed(sizeof *mapping))) {
		*mapping = (struct mapping){context, .size = size, .left = size,
					    .cpu = (uint16_t)current_cpu()};
		mapping->birth =
			figures_count_allocated(context, size, 1, process_age_ms(), mapping->cpu);
		if (mapping->birth.cohort)
			return mapping;
		memory_free(mapping, sizeof *mapping);
	}
	runtime_note_dropped(1);
	return NULL;
}

/* Leaves the range as a reservation. */
static void release(struct address_range *range)
{
	struct mapping *mapping = range->mapping;
	size_t size = range->end - range->start;

	range->mapping = NULL;
	if (!mapping)
		return;
	if ((mapping->left -= size)) {
		figures_count_shrunk(mapping->context, size, process_age_ms());
		return;
	}
	figures_count_freed(mapping->context,
			    &(struct ended_block){.size = mapping->size,
						  .released = mapping->size - size,
						  .weight = 1,
						  .born_cpu = mapping->cpu,
						  .ended_cpu = (uint16_t)current_cpu(),
						  .ended_ms = process_age_ms()},
			    mapping->birth);
	memory_free(mapping, sizeof *mapping);
}

/* The next range that overlaps the span. The span's start moves past it. */
static struct address_range *next_in(struct span *span)
{
	struct address_range *range =
		span->start < span->end ? ranges_from(&mappings.ranges, span->start) : NULL;

	if (!range || range->start >= span->end)
		return NULL;
	span->start = range->end;
	return range;
}

/* Cuts off what lies outside the span. Without room for that, the outside shares its fate. */
static struct address_range *clip(struct address_range *range, struct span span)
{
	struct address_range *inside =
		range->start < span.start ? ranges_cut(&mappings.ranges, range, span.start) : range;

	if (!inside || (inside->end > span.end && !ranges_cut(&mappings.ranges, inside, span.end)))
		runtime_note_dropped(1);
	return inside ? inside : range;
}

static void forget(struct span span, uint64_t serial)
{
	struct address_range *range;

	for (struct span rest = span; (range = next_in(&rest));) {
		if (range->serial > serial)
			continue;
		range = clip(range, span);
		release(range);
		ranges_remove(&mappings.ranges, range);
	}
}

enum pages_state mappings_state_at(uintptr_t address)
{
	const struct address_range *range;
	enum pages_state state;

	lock_take(&mappings.lock);
	range = next_in(&(struct span){address, address + 1});
	state = !range ? PAGES_UNTRACKED : range->mapping ? PAGES_WRITABLE : PAGES_RESERVED;
	lock_release(&mappings.lock);
	return state;
}

void mappings_note_mapped(struct span span, enum pages_state state, struct call_site site)
{
	struct address_range *range;

	lock_take(&mappings.lock);
	forget(span, UINT64_MAX);
	if (state != PAGES_UNTRACKED) {
		range = ranges_add(
			&mappings.ranges,
			(struct address_range){span.start, span.end, .serial = ++mappings.serial});
		if (!range)
			runtime_note_dropped(1);
		else if (state == PAGES_WRITABLE)
			range->mapping = begin_mapping(span.end - span.start, site);
	}
	lock_release(&mappings.lock);
}

void mappings_note_unmapped(struct span span, uint64_t serial)
{
	lock_take(&mappings.lock);
	forget(span, serial);
	lock_release(&mappings.lock);
}

void mappings_note_protected(struct span span, bool is_writable, struct call_site site)
{
	struct address_range *range;
	struct mapping *mapping;
	size_t size = 0;

	lock_take(&mappings.lock);
	for (struct span rest = span; (range = next_in(&rest));) {
		if ((range->mapping != NULL) == is_writable)
			continue;
		range = clip(range, span);
		release(range);
		size += range->end - range->start;
	}
	mapping = is_writable && size ? begin_mapping(size, site) : NULL;
	for (struct span rest = span; mapping && (range = next_in(&rest));)
		if (!range->mapping)
			range->mapping = mapping;
	lock_release(&mappings.lock);
}

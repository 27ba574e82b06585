#include "client/runtime/core/ranges.h"

#include "client/runtime/core/arena.h"
#include "proto/base/hash.h"

#define MAX_RANGES (1U << 20)

static uint64_t priority_of(const struct address_range *range)
{
	return hash64(&range->start, sizeof range->start, 0);
}

struct address_range *ranges_from(const struct ranges *ranges, uintptr_t address)
{
	struct address_range *found = NULL;

	for (struct address_range *each = ranges->root; each;)
		each = each->end > address ? (found = each)->below : each->above;
	return found;
}

static struct address_range **toward(struct address_range *from, uintptr_t address)
{
	return address < from->start ? &from->below : &from->above;
}

struct address_range *ranges_add(struct ranges *ranges, struct address_range range)
{
	struct address_range *added =
		ranges->count < MAX_RANGES ? arena_zeroed(sizeof *added) : NULL;
	struct address_range **place = &ranges->root, **below, **above, *rest;
	uint64_t priority = priority_of(&range);

	if (!added)
		return NULL;
	*added = range;
	while (*place && priority_of(*place) > priority)
		place = toward(*place, range.start);
	/* The subtree that was in this place is divided between the two sides. */
	below = &added->below;
	above = &added->above;
	for (rest = *place; rest; rest = *toward(rest, range.start)) {
		struct address_range ***side = rest->start < range.start ? &below : &above;

		**side = rest;
		*side = toward(rest, range.start);
	}
	*below = *above = NULL;
	*place = added;
	ranges->count++;
	return added;
}

struct address_range *ranges_cut(struct ranges *ranges, struct address_range *range,
				 uintptr_t address)
{
	struct address_range upper = *range, *added;

	upper.start = address;
	if ((added = ranges_add(ranges, upper)))
		range->end = address;
	return added;
}

void ranges_remove(struct ranges *ranges, struct address_range *range)
{
	struct address_range **place = &ranges->root, *below = range->below, *above = range->above;

	while (*place != range)
		place = toward(*place, range->start);
	while (below && above) {
		struct address_range **side =
			priority_of(below) > priority_of(above) ? &below : &above;

		*place = *side;
		place = toward(*side, range->start);
		*side = *place;
	}
	*place = below ? below : above;
	ranges->count--;
	memory_free(range, sizeof *range);
}

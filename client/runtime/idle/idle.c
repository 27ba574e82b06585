#include "client/runtime/idle/idle.h"

#include <stdlib.h>
#include <string.h>

#include "client/runtime/core/sandbox.h"
#include "client/runtime/core/settings.h"
#include "client/runtime/idle/kernel.h"
#include "proto/base/hash.h"

/* The program's own mmap and pthread_create fail at vm.max_map_count, so stay far below it. */
#define SHARE_OF_MAP_COUNT 8
/* The second half of the slots is divided into this many parts, each with half the chance. */
#define HALVINGS 16
#define USUAL_PAGE_BYTES 4096

static struct allocator underneath;
static unsigned capacity, least_thinning;
static bool may_come_filled;
static _Atomic(enum gap) turned_off;

void *idle_release(void *block)
{
	struct idle_slot *slot = slots_find(block);

	if (slot) {
		block = slot->stand_in;
		slots_release(slot);
	}
	return block;
}

void idle_write_back(const struct idle_slot *slot, size_t size)
{
	size_t room = underneath.malloc_usable_size(slot->stand_in);

	memcpy(slot->stand_in, slot->block, MIN(size, room));
}

static void free_any(void *block)
{
	underneath.free(idle_release(block));
}

static size_t measure_any(void *block)
{
	return underneath.malloc_usable_size(idle_stand_in(block));
}

static void *resize_any(void *block, size_t size)
{
	struct idle_slot *slot = slots_find(block);

	if (!slot)
		return underneath.realloc(block, size);
	idle_write_back(slot, size);
	if ((block = underneath.realloc(slot->stand_in, size)) || !size)
		slots_release(slot);
	return block;
}

void idle_turn_off(enum gap why)
{
	if (!settings.hello.schema.tracks_idle)
		return;
	turned_off = why;
	runtime_note_gap(why);
}

void idle_start(const char *refusal)
{
	enum gap why = GAP_IDLE_ALLOCATOR;

	if (!refusal &&
	    (capacity = slots_init(kernel_most_mappings() / SHARE_OF_MAP_COUNT)) < 2 * HALVINGS) {
		refusal = "/proc cannot be read, or there is no room for more mappings";
		why = GAP_IDLE_CONFINED;
	}
	if (refusal) {
		runtime_warn("not looking for idle memory in %s: %s", program_invocation_short_name,
			     refusal);
		idle_turn_off(why);
		return;
	}
	/* A slot takes at least a page, so larger pages get fewer slots for the same memory. */
	if (settings.hello.schema.sample_bytes)
		least_thinning = (unsigned)__builtin_ctzll(PAGE_BYTES / USUAL_PAGE_BYTES);
	/* A program can rely on jemalloc's option "zero". */
	may_come_filled = !allocator_is_glibc();
	underneath = next_allocator;
	next_allocator.free = next_allocator.free_unsampled = free_any;
	next_allocator.realloc = resize_any;
	next_allocator.malloc_usable_size = measure_any;
}

static unsigned thinning_now(void)
{
	unsigned used = slots_in_use(), half = capacity / 2;

	return least_thinning + (used < half ? 0 : 1 + (used - half) * HALVINGS / half);
}

static bool is_chosen(unsigned thinning)
{
	if (!thinning)
		return true;
	/* Where every allocation is a sample, nothing has seeded it. */
	if (!this_thread.random)
		this_thread.random = (uintptr_t)&this_thread ^ (uint64_t)this_process.started_ns;
	this_thread.random = hash64(&this_thread.random, sizeof this_thread.random, 0) | 1;
	return !(this_thread.random >> (64 - thinning));
}

void *idle_place(void *block, size_t size, enum idle_content content, unsigned *thinning)
{
	struct idle_slot *slot = slots_find(block);
	size_t room;

	/* A block that was resized in place may have a slot already. */
	*thinning = slot ? slot->thinning : 0;
	if (!sandbox_allows(NEEDS_OF_REPORT | NEED_THREAD))
		turned_off = GAP_IDLE_CONFINED;
	if (turned_off)
		runtime_note_gap(turned_off);
	if (slot || turned_off || content == IDLE_MUST_STAY || size > SLOT_LARGEST_BLOCK)
		return block;
	if (!is_chosen(*thinning = thinning_now())) {
		*thinning = IDLE_PASSED_OVER;
		return block;
	}
	/* The program may use all of this. tcmalloc allocates in its first call. */
	room = UNTRACKED(underneath.malloc_usable_size(block));
	if (!(slot = slots_take(block, room, *thinning)))
		return block;
	if (content == IDLE_FILLED || may_come_filled)
		memcpy(slot->block, block, room);
	return slot->block;
}

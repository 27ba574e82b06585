/* The calls that free all the blocks of a mimalloc heap, or of a jemalloc arena, at once. */
#include <string.h>

#include "client/runtime/core/dynamic.h"
#include "client/runtime/core/settings.h"
#include "client/runtime/counting/statistics.h"
#include "client/runtime/interpose/native.h"

#define BLOCK_ALIGNMENT 8
/* "arena.N.reset" has three parts, of which N is the second. */
#define ARENA_MIB_LENGTH 3

/* The start of mimalloc's mi_heap_area_t. */
struct heap_area {
	char *blocks;
	size_t reserved, committed;
};

typedef bool area_visitor(uintptr_t mi_heap, const struct heap_area *area);

static void forget_moved(void *block)
{
	track_forget(block);
	idle_release(block);
}

/* An aligned block may start anywhere in its slot, so this tries every address. */
static bool forget_area(uintptr_t mi_heap UNUSED, const struct heap_area *area)
{
	bool every_block = settings.keeps_stats;

	for (char *at = area->blocks; at < area->blocks + area->committed; at += BLOCK_ALIGNMENT)
		if (every_block || UNLIKELY(blocks_may_hold(at)))
			track_forget(at);
	slots_visit_stand_ins(area->blocks, area->committed, forget_moved);
	return true;
}

void native_forget_heap(const struct native_call *call)
{
	bool (*visit)(uintptr_t mi_heap, bool blocks, area_visitor *, void *) = native_helper(call);

	if (visit && call->arguments[0])
		visit(call->arguments[0], false, forget_area, NULL);
}

static bool is_command(name_to_mib *translate, const char *name, const size_t *mib)
{
	size_t known[ARENA_MIB_LENGTH], length = COUNT_OF(known);

	return translate(name, known, &length) == 0 && mib[0] == known[0] && mib[2] == known[2];
}

/* The arena whose blocks this mallctl call frees if it succeeds, or UNKNOWN. */
static int64_t arena_to_empty(const struct native_call *call)
{
	const char *name = (const char *)call->arguments[0];
	size_t own_mib[ARENA_MIB_LENGTH], length = COUNT_OF(own_mib);
	bool by_name = native_forms[call->index].kind == NATIVE_CONTROL_BY_NAME;
	const size_t *mib = by_name ? own_mib : (const size_t *)call->arguments[0];
	name_to_mib *translate;

	if (by_name && strcmp(name, "experimental.batch_alloc") == 0)
		runtime_note_gap(GAP_ALLOCATOR);
	if ((by_name ? strncmp(name, "arena.", 6) != 0 : call->arguments[1] != length) ||
	    !(translate = native_helper(call)) ||
	    (by_name && (translate(name, own_mib, &length) || length != COUNT_OF(own_mib))))
		return UNKNOWN;
	return is_command(translate, "arena.0.reset", mib) ||
			       is_command(translate, "arena.0.destroy", mib)
		       ? (int64_t)mib[1]
		       : UNKNOWN;
}

/* Fills `asides` with a struct set_aside for each tracked block in the arena. */
static bool set_arena_aside(const struct native_call *call, int64_t arena, struct buf *asides)
{
	const struct native_target *target = &native_targets[NATIVE_FIRST_mallctl];
	struct buf addresses = {0};
	bool complete;

	/* jemalloc crashes if it is asked about a block of another allocator. */
	if (native_has_other_blocks || !target->original ||
	    native_targets[call->index].usable_size != bare_allocator.malloc_usable_size)
		return false;
	blocks_list(&addresses);
	for (size_t i = 0; i < BUF_COUNT(&addresses, void *); i++) {
		void *block = BUF_ITEMS(&addresses, void *)[i];
		void *own = idle_stand_in(block);
		unsigned owner;
		size_t size = sizeof owner;

		if ((int)target->original((uintptr_t) "arenas.lookup", (uintptr_t)&owner,
					  (uintptr_t)&size, (uintptr_t)&own, sizeof own, 0) == 0 &&
		    owner == arena && buf_reserve(asides, sizeof(struct set_aside))) {
			struct set_aside aside = track_set_aside(block);

			buf_put(asides, &aside, sizeof aside);
		}
	}
	complete = !addresses.failed && !asides->failed;
	buf_free(&addresses);
	return complete;
}

uintptr_t native_control(const struct native_call *call)
{
	int64_t arena =
		this_process.tracking && !this_thread.locked ? arena_to_empty(call) : UNKNOWN;
	struct buf asides = {0};
	bool complete = arena == UNKNOWN || set_arena_aside(call, arena, &asides);
	uintptr_t result = native_control_on(call);
	bool emptied = arena != UNKNOWN && (int)result == 0;

	for (size_t i = 0; i < BUF_COUNT(&asides, struct set_aside); i++) {
		const struct set_aside *aside = &BUF_ITEMS(&asides, struct set_aside)[i];

		track_settle(aside, emptied);
		if (emptied)
			idle_release(aside->block);
	}
	buf_free(&asides);
	if (emptied && !complete)
		runtime_note_gap(GAP_ALLOCATOR);
	/* Only tracked blocks were looked for, which are not all of them when sampling. */
	if (emptied && (!complete || settings.hello.schema.sample_bytes))
		statistics_miss_frees();
	return result;
}

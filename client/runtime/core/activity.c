/* What contexts count: allocations, frees, and the blocks that a report finds live. */
#include "client/runtime/core/arena.h"
#include "client/runtime/core/contexts.h"
#include "client/runtime/core/settings.h"

struct access_counters access_counters;
struct block_observer block_observer;

struct activity *context_open_side(struct context *context, unsigned side, int64_t blocks)
{
	if (!context->sides[side] &&
	    !(context->sides[side] = arena_zeroed(sizeof(struct activity))))
		runtime_note_dropped(blocks);
	return context->sides[side];
}

static int64_t cpu_or_unknown(uint16_t cpu)
{
	return cpu == NO_CPU ? UNKNOWN : cpu;
}

static struct mib_block measure(const struct ended_block *block)
{
	return (struct mib_block){
		.size = (int64_t)block->size,
		.weight = block->weight,
		.alloc_ms = block->born_ms,
		.dealloc_ms = block->ended_ms,
		.alloc_cpu = cpu_or_unknown(block->born_cpu),
		.dealloc_cpu = cpu_or_unknown(block->ended_cpu),
		.accesses = settings.counts_accesses
				    ? saturate(access_counters.sum(block->address, block->size))
				    : UNKNOWN,
		.sampled = settings.hello.schema.sample_bytes,
	};
}

static void add_histogram(struct mib *mib, const struct ended_block *block)
{
	size_t buckets = MIN(howmany(block->size, sizeof(uint64_t)), MIB_MAX_BUCKETS);
	const uint8_t *counts = access_counters.words(block->address);

	if (!mib_reserve_buckets(mib, buckets))
		return;
	for (size_t i = 0; i < buckets; i++)
		mib->histogram[i] =
			saturating_add(mib->histogram[i], counts[i] * (int64_t)block->weight);
}

void context_count_allocated(struct context *context, unsigned side, size_t size, uint32_t weight)
{
	struct activity *activity;

	lock_take(&context->lock);
	if ((activity = context_open_side(context, side, weight)))
		tally_add_block(&activity->allocated, (int64_t)size, weight);
	lock_release(&context->lock);
}

void context_count_freed(struct context *context, unsigned side, const struct ended_block *block)
{
	struct mib_block measured = measure(block);
	struct activity *activity;

	lock_take(&context->lock);
	if ((activity = context_open_side(context, side, block->weight))) {
		mib_add_block(&activity->freed, &context->chain, &measured);
		if (settings.hello.schema.histograms)
			add_histogram(&activity->freed, block);
	}
	lock_release(&context->lock);
	if (block_observer.freed)
		block_observer.freed(context, block);
}

void context_count_held(struct context *context, const struct ended_block *block)
{
	struct mib_block measured = measure(block);
	struct holding *holding = context->holding;

	if (!holding) {
		if (!(holding = context->holding = arena_zeroed(sizeof *holding))) {
			runtime_note_dropped(block->weight);
			return;
		}
		/* The live blocks follow the freed ones, as they would at exit. */
		lock_take(&context->lock);
		holding->chain = context->chain;
		lock_release(&context->lock);
	}
	tally_add_block(&holding->live, measured.size, measured.weight);
	mib_add_block(&holding->held, &holding->chain, &measured);
	if (settings.hello.schema.histograms)
		add_histogram(&holding->held, block);
	if (block_observer.held)
		block_observer.held(context, block);
}

void context_forget_side(struct context *context, unsigned side)
{
	if (context->sides[side]) {
		mib_clear(&context->sides[side]->freed);
		memory_free(context->sides[side], sizeof(struct activity));
		context->sides[side] = NULL;
	}
}

void context_forget_holding(struct context *context)
{
	if (context->holding) {
		mib_clear(&context->holding->held);
		memory_free(context->holding, sizeof(struct holding));
		context->holding = NULL;
	}
}

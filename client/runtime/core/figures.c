#include "client/runtime/core/figures.h"

#include <assert.h>

#include "client/runtime/core/arena.h"
#include "client/runtime/core/identity.h"
#include "client/runtime/core/peak.h"
#include "client/runtime/core/settings.h"
#include "client/runtime/core/shared.h"

_Static_assert(FRAME_ADDRESS_BITS == SHARED_ADDRESS_BITS && MAX_CONTEXTS < SHARED_MAX_CONTEXTS,
	       "the table holds stacks as the unwinder gives them");

/* A context's live blocks of one millisecond. Their list gives the oldest and the youngest age. */
struct cohort {
	struct cohort *older, *younger;
	int64_t born_ms;
	size_t blocks;
};

static bool add_module(unsigned number)
{
	struct module *module = number <= modules_count() ? modules_get(number) : NULL;
	struct buf message = {0};
	void *content;

	if (!module || module->announced)
		return module;
	identity_put_module(&message, number);
	if (!message.failed && (content = shared_begin_entry(SHARED_MODULE, message.size, false))) {
		memcpy(content, message.data, message.size);
		shared_end_entry();
		module->announced = true;
		/* The next check hands its file to the daemon. */
		if (!module->has_sent_file && this_process.next_check_ms != INT64_MAX)
			this_process.next_check_ms = 0;
	}
	buf_free(&message);
	return module->announced;
}

static struct shared_context *begin_entry(const struct context *context, size_t size,
					  bool is_overflow)
{
	uint8_t *content;

	if (context->memory == MEMORY_HEAP)
		return shared_begin_entry(SHARED_CONTEXT, size, is_overflow);
	if (context->memory == MEMORY_MMAP)
		return shared_begin_entry(SHARED_MAPPINGS, size, false);
	content = shared_begin_entry(SHARED_INHERITED, WIRE_PROCESS_ID_SIZE + size, false);
	return content ? mempcpy(content, context->frames, WIRE_PROCESS_ID_SIZE) : NULL;
}

bool figures_add_context(struct context *context, const struct call_stack *stack)
{
	size_t frame_bytes = stack->depth * sizeof stack->frames[0];
	struct shared_context *shared;

	for (size_t i = 0; i < stack->depth; i++) {
		unsigned module = (unsigned)frame_unpack(stack->frames[i]).module;

		if (module && !add_module(module))
			return false;
	}
	if (!peak_add_entry() ||
	    !(shared = begin_entry(context,
				   sizeof *shared + frame_bytes + sizeof(struct shared_levels),
				   !stack->depth)))
		return false;
	shared->depth = stack->depth;
	shared->cut = stack->cut;
	memcpy(shared->frames, stack->frames, frame_bytes);
	shared_end_entry();
	context->shared = shared;
	return true;
}

/* Returns the older copy, brought up to date, for the caller to change. */
static ALWAYS_INLINE struct shared_figures *begin_change(struct context *context)
{
	struct shared_figures *copies = context->shared->copies;

	copies[!context->newer_copy] = copies[context->newer_copy];
	return &copies[!context->newer_copy];
}

static ALWAYS_INLINE void end_change(struct context *context, struct shared_figures *figures,
				     int64_t now_ms)
{
	int64_t *changed_ms = &this_process.table->changed_ms;

	figures->changes++;
	figures->checksum = shared_checksum(figures, sizeof *figures);
	context->newer_copy = !context->newer_copy;
	lock_release(&context->lock);
	/* All threads share this line, so it is written only when it differs. 0 means never, and
	 * keeps a young child unlisted: inherited blocks are no reason to list one. */
	if (UNLIKELY(__atomic_load_n(changed_ms, __ATOMIC_RELAXED) != now_ms + 1) &&
	    (context->memory != MEMORY_INHERITED || *changed_ms || now_ms >= SHARED_YOUNG_CHILD_MS))
		__atomic_store_n(changed_ms, now_ms + 1, __ATOMIC_RELEASE);
}

static struct cohort *join_cohort(struct context *context, int64_t now_ms)
{
	struct cohort *cohort = context->youngest;

	/* Another thread may have read the clock later, and got here first. */
	if (!cohort || cohort->born_ms < now_ms) {
		if (!(cohort = context->spare) && !(cohort = arena_zeroed(sizeof *cohort)))
			return NULL;
		context->spare = NULL;
		*cohort = (struct cohort){.older = context->youngest, .born_ms = now_ms};
		*(cohort->older ? &cohort->older->younger : &context->oldest) = cohort;
		context->youngest = cohort;
	}
	cohort->blocks++;
	return cohort;
}

static void leave_cohort(struct context *context, struct cohort *cohort)
{
	assert(cohort->blocks > 0);
	if (--cohort->blocks)
		return;
	*(cohort->older ? &cohort->older->younger : &context->oldest) = cohort->younger;
	*(cohort->younger ? &cohort->younger->older : &context->youngest) = cohort->older;
	memory_free(context->spare, sizeof *cohort);
	context->spare = cohort;
}

static int32_t cpu_or_unknown(uint16_t cpu)
{
	return cpu == NO_CPU ? (int32_t)UNKNOWN : cpu;
}

struct birth figures_count_allocated(struct context *context, size_t size, uint32_t weight,
				     int64_t now_ms, uint16_t cpu)
{
	struct shared_figures *figures;
	struct birth birth = {0};

	lock_take(&context->lock);
	if (UNLIKELY(!(birth.cohort = join_cohort(context, now_ms)))) {
		lock_release(&context->lock);
		return birth;
	}
	if (LIKELY(context->memory == MEMORY_HEAP))
		peak_count(context, 1, size, weight, now_ms);
	figures = begin_change(context);
	birth.is_on_same_cpu = figures->changes && figures->youngest_cpu == cpu_or_unknown(cpu);
	if (!figures->live.samples)
		figures->min_size = figures->max_size = (int64_t)size;
	figures->min_size = MIN(figures->min_size, (int64_t)size);
	figures->max_size = MAX(figures->max_size, (int64_t)size);
	tally_add_block(&figures->allocated, (int64_t)size, weight);
	tally_add_block(&figures->live, (int64_t)size, weight);
	figures->births += (uint64_t)birth.cohort->born_ms * weight;
	figures->oldest_ms = context->oldest->born_ms;
	figures->youngest_ms = birth.cohort->born_ms;
	figures->same_cpu += birth.is_on_same_cpu;
	figures->youngest_cpu = cpu_or_unknown(cpu);
	end_change(context, figures, now_ms);
	return birth;
}

static ALWAYS_INLINE void take_from_live(struct tally *live, int64_t size, int64_t weight)
{
	struct tally one = {0};

	tally_add_block(&one, size, weight);
	live->count -= one.count;
	live->bytes -= MIN(one.bytes, live->bytes);
	/* Rounding must leave neither a negative variance, nor one of no blocks. */
	if (!--live->samples) {
		*live = (struct tally){0};
	} else if (weight > 1) {
		live->count_variance = MAX(live->count_variance - one.count_variance, 0);
		live->bytes_variance = MAX(live->bytes_variance - one.bytes_variance, 0);
	}
}

/* Least and greatest values cannot be subtracted, so those of each interval are kept apart. */
static ALWAYS_INLINE void add_to_extremes(struct context *context, struct shared_figures *figures,
					  const struct shared_extremes *one, int64_t now_ms)
{
	struct shared_extremes *all = figures->extremes;

	if (LIKELY(now_ms < context->interval_end_ms)) {
		shared_extremes_add(&all[0], one);
		return;
	}
	if (!one->first)
		all[0] = all[1] = all[2] = *one;
	shared_extremes_add(&all[2], &all[1]);
	all[1] = all[0];
	all[0] = *one;
	context->interval_end_ms = now_ms + settings.interval_ms;
}

void figures_count_freed(struct context *context, const struct ended_block *block,
			 struct birth birth)
{
	int64_t size = (int64_t)block->size, weight = block->weight,
		born_ms = birth.cohort->born_ms;
	int64_t lifetime = MAX(block->ended_ms - born_ms, 0), earlier;
	int32_t born_cpu = cpu_or_unknown(block->born_cpu);
	int32_t ended_cpu = cpu_or_unknown(block->ended_cpu);
	struct shared_figures *figures;

	lock_take(&context->lock);
	if (LIKELY(context->memory == MEMORY_HEAP))
		peak_count(context, -1, block->size, block->weight, block->ended_ms);
	figures = begin_change(context);
	earlier = figures->allocated.samples - figures->live.samples;
	add_to_extremes(context, figures,
			&(struct shared_extremes){earlier, size, size, lifetime, lifetime},
			block->ended_ms);
	figures->lifetime =
		saturating_add(figures->lifetime, saturating_multiply(lifetime, weight));
	figures->migrated += born_cpu != ended_cpu ? weight : 0;
	if (earlier) {
		figures->overlaps += born_ms < figures->last_dealloc_ms;
		figures->same_alloc_cpu += born_cpu == figures->last_alloc_cpu;
		figures->same_dealloc_cpu += ended_cpu == figures->last_dealloc_cpu;
	}
	figures->last_alloc_ms = born_ms;
	figures->last_dealloc_ms = born_ms + lifetime;
	figures->last_alloc_cpu = born_cpu;
	figures->last_dealloc_cpu = ended_cpu;

	take_from_live(&figures->live, size - (int64_t)block->released, weight);
	figures->births -= (uint64_t)born_ms * block->weight;
	figures->same_cpu -= birth.is_on_same_cpu;
	leave_cohort(context, birth.cohort);
	if (context->oldest) {
		figures->oldest_ms = context->oldest->born_ms;
		figures->youngest_ms = context->youngest->born_ms;
	}
	end_change(context, figures, block->ended_ms);
}

void figures_count_shrunk(struct context *context, size_t size, int64_t now_ms)
{
	struct shared_figures *figures;

	lock_take(&context->lock);
	figures = begin_change(context);
	figures->live.bytes -= (int64_t)size;
	end_change(context, figures, now_ms);
}

bool figures_move(int fd)
{
	bool has_moved;

	contexts_hold_all();
	has_moved = shared_move(fd);
	contexts_release_all();
	return has_moved;
}

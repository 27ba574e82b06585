#include "client/runtime/idle/ledger.h"

#include "client/runtime/core/arena.h"
#include "client/runtime/core/sandbox.h"
#include "client/runtime/idle/idle.h"
#include "client/runtime/idle/kernel.h"
#include "client/runtime/idle/scan.h"
#include "proto/model/idle.h"

#define LEVELS (MEMORY_KIND_COUNT - MEMORY_WATCHED)
#define LEVEL(memory) ((memory)-MEMORY_WATCHED)
/* Unchanged levels are sent once in so many reports, for a daemon that has lost its database. */
#define RESEND_EVERY 16

struct account {
	/* Since the last report, under the context's lock. */
	struct tally allocated;
	struct mib freed;
	/* The reporter's own. */
	struct mib held;
	struct tally levels[LEVELS];
	struct {
		int64_t count, bytes;
	} sent[LEVELS];
};

static struct WIPED_ON_FORK {
	struct kernel_pages pages;
	unsigned reports;
} ledger;

static _Atomic(struct account *) *accounts; /* by the context's number */

/* Needs the context's lock. NULL without memory. */
static struct account *open_account(const struct context *context)
{
	if (!accounts[context->number])
		accounts[context->number] = arena_zeroed(sizeof(struct account));
	return accounts[context->number];
}

void ledger_count_allocated(struct context *context, size_t size, uint32_t weight,
			    unsigned thinning)
{
	struct account *account;

	if (thinning == IDLE_PASSED_OVER)
		return;
	lock_take(&context->lock);
	if ((account = open_account(context)))
		tally_add_block(&account->allocated, (int64_t)size, (int64_t)weight << thinning);
	lock_release(&context->lock);
}

/* The lifetime here is the time in which the block may have been in use. */
static void add_busy_time(struct mib *mib, const struct ended_block *block,
			  const struct idle_slot *slot)
{
	int64_t busy_ms = block->ended_ms - block->born_ms - (slot ? slot->rested_ms : 0);

	mib_add_block(mib, &(struct mib_chain){0},
		      &(struct mib_block){.size = (int64_t)block->size,
					  .weight = (int64_t)block->weight << block->thinning,
					  .dealloc_ms = MAX(busy_ms, 0),
					  .alloc_cpu = UNKNOWN,
					  .dealloc_cpu = UNKNOWN,
					  .accesses = UNKNOWN,
					  .sampled = true});
}

static void count_freed(struct context *context, const struct ended_block *block)
{
	struct account *account = accounts[context->number];

	if (!account || block->thinning == IDLE_PASSED_OVER)
		return;
	lock_take(&context->lock);
	add_busy_time(&account->freed, block, slots_find(block->address));
	lock_release(&context->lock);
}

struct verdict {
	size_t judged_bytes;
	int64_t idle_ms; /* of those */
};

static struct verdict verdict_on(const struct ended_block *block, const struct idle_slot *slot)
{
	int64_t age_ms = block->ended_ms - block->born_ms;

	if (slot && (slot->is_unknown || scan_is_blind()))
		return (struct verdict){0};
	if (slot) {
		int64_t until_ms = slot->quiet_until_ms, quiet_ms = until_ms - slot->quiet_since_ms;

		return (struct verdict){block->size, MIN(quiet_ms, age_ms)};
	}
	/* It has left its slot since the survey saw it. */
	if (slots_may_hold(block->address) && block->size <= SLOT_LARGEST_BLOCK)
		return (struct verdict){block->size, 0};
	if (block->size <= SLOT_LARGEST_BLOCK || !sandbox_allows(NEED_FILES))
		return (struct verdict){0};
	return (struct verdict){kernel_untouched_bytes(&ledger.pages, block->address, block->size),
				age_ms};
}

static void count_held(struct context *context, const struct ended_block *block)
{
	struct account *account = accounts[context->number];
	const struct idle_slot *slot = slots_find(block->address);
	struct verdict verdict;
	int64_t weight;

	if (!account || block->thinning == IDLE_PASSED_OVER)
		return;
	verdict = verdict_on(block, slot);
	weight = (int64_t)block->weight << block->thinning;
	add_busy_time(&account->held, block, slot);
	tally_add_block(&account->levels[LEVEL(MEMORY_WATCHED)], (int64_t)block->size, weight);
	if (verdict.judged_bytes < block->size)
		tally_add_block(&account->levels[LEVEL(MEMORY_UNJUDGED)],
				(int64_t)(block->size - verdict.judged_bytes), weight);
	for (size_t step = 0; verdict.judged_bytes && step < IDLE_STEP_COUNT &&
			      idle_steps_ms[step] <= verdict.idle_ms;
	     step++)
		tally_add_block(&account->levels[LEVEL(MEMORY_IDLE) + step],
				(int64_t)verdict.judged_bytes, weight);
}

bool ledger_init(void)
{
	runtime_wipe_on_fork(&ledger, sizeof ledger);
	scan_init();
	if (!(accounts = runtime_map_sparse(sizeof *accounts << CONTEXT_NUMBER_BITS)))
		return false;
	block_observer = (struct block_observer){count_freed, count_held};
	return true;
}

void ledger_end_survey(void)
{
	kernel_close_pages(&ledger.pages);
	ledger.reports++;
}

static void take_activity(struct context *context, struct account *account, struct record *record)
{
	lock_take(&context->lock);
	record->allocated = account->allocated;
	record->freed = account->freed;
	account->allocated = (struct tally){0};
	account->freed = (struct mib){0};
	lock_release(&context->lock);
	record->held = account->held;
}

static void report_level(struct stream *stream, struct context *context, struct account *account,
			 enum memory_kind memory)
{
	const struct tally *level = &account->levels[LEVEL(memory)];
	struct record record = {.stack = context->number, .memory = memory, .live = *level};
	__auto_type sent = &account->sent[LEVEL(memory)];
	bool is_due =
		memory == MEMORY_WATCHED || (ledger.reports + context->number) % RESEND_EVERY == 0;

	if (memory == MEMORY_WATCHED)
		take_activity(context, account, &record);
	record.has_live = level->count != sent->count || level->bytes != sent->bytes ||
			  (is_due && level->count);
	if (!record_is_empty(&record) && stream_add_record(stream, &record)) {
		sent->count = level->count;
		sent->bytes = level->bytes;
	}
}

void ledger_report(struct stream *stream, struct context *context)
{
	struct account *account = accounts[context->number];

	if (!account)
		return;
	for (enum memory_kind memory = MEMORY_WATCHED;
	     context->announced && memory < MEMORY_KIND_COUNT; memory++)
		report_level(stream, context, account, memory);
	account->held = (struct mib){0};
	memset(account->levels, 0, sizeof account->levels);
}

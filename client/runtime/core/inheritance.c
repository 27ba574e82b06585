#include "client/runtime/core/inheritance.h"

#include <sys/mman.h>

#include "client/runtime/core/age.h"
#include "client/runtime/core/blocks.h"
#include "client/runtime/core/identity.h"
#include "client/runtime/core/settings.h"
#include "proto/wire/shared_table.h"

/*
 * A child that only waits makes no call that we would see. So a few children report at once: one
 * a second, and more in a burst where the heap makes a fork slow anyway, as in a preforking server.
 */
#define EAGER_EVERY_MS SECOND_MS
#define EAGER_MIN_BYTES MEBIBYTE
#define EAGER_MAX_BLOCKS 16384
#define BURST_MIN_BYTES (16 * MEBIBYTE)
#define BURST_CHILDREN 8

struct listed_stack {
	uint8_t origin[WIRE_PROCESS_ID_SIZE];
	/* The context that this process has given it. Another thread may fork during a claim. */
	pid_t claimed_by;
	struct context *context;
	uint32_t depth, cut;
	uintptr_t addresses[]; /* the child numbers its modules anew */
};

struct listed_block {
	const void *address;
	size_t size;
	uint32_t weight, stack; /* the offset of its stack in the list */
};

/* The blocks are followed by the offset of each context's stack, and then by the stacks. */
struct block_list {
	size_t mapped_bytes, used_bytes, count, capacity;
	uint32_t contexts;
	pid_t maker;
	int64_t held_bytes;
	int64_t changed_ms; /* the table's, for as long as this list is up to date; or 0 */
	struct listed_block blocks[];
};

static struct WIPED_ON_FORK {
	struct lock lock;
} inheritance;

/* A child gets these. A list is whole before it appears here, and is unmapped after it has left. */
static _Atomic(struct block_list *) current;
static _Atomic int64_t eager_spent_until_ms;
static __thread __attribute__((tls_model("initial-exec"))) bool expects_daemon, is_eager;

void inheritance_init(void)
{
	runtime_wipe_on_fork(&inheritance, sizeof inheritance);
}

static void replace_list(struct block_list *list)
{
	struct block_list *old = atomic_exchange(&current, list);

	if (old && sandbox_allows(NEED_MAP))
		munmap(old, old->mapped_bytes);
}

static struct listed_stack *stack_at(struct block_list *list, size_t offset)
{
	return (struct listed_stack *)(void *)((char *)list + offset);
}

static size_t stack_bytes(const struct context *context)
{
	return sizeof(struct listed_stack) + context->depth * sizeof(uintptr_t);
}

/* The frames are read back from the shared table, so their modules are checked. */
static void list_stack(struct listed_stack *stack, const struct context *context)
{
	memcpy(stack->origin,
	       context->memory == MEMORY_INHERITED ? (const void *)context->frames
						   : identity_greeting()->process_id,
	       sizeof stack->origin);
	for (; stack->depth < context->depth; stack->depth++) {
		struct wire_frame frame = frame_unpack(context->shared->frames[stack->depth]);
		unsigned module = (unsigned)frame.module;

		if (module && !modules_is_loaded(module))
			break;
		stack->addresses[stack->depth] = module ? modules_bias(module) + frame.address : 0;
	}
	stack->cut = context->cut || stack->depth < context->depth;
}

static void list_block(void *argument, const struct ended_block *block, uint32_t number)
{
	struct block_list *list = argument;
	uint32_t *offsets = (uint32_t *)(void *)(list->blocks + list->capacity);

	/* Another thread has allocated it since the list was sized. */
	if (list->count == list->capacity || number > list->contexts)
		return;
	if (!offsets[number]) {
		offsets[number] = (uint32_t)list->used_bytes;
		list_stack(stack_at(list, list->used_bytes), contexts_get(number));
		list->used_bytes += stack_bytes(contexts_get(number));
	}
	list->blocks[list->count++] =
		(struct listed_block){block->address, block->size, block->weight, offsets[number]};
	list->held_bytes = saturating_add(list->held_bytes,
					  saturating_multiply((int64_t)block->size, block->weight));
}

static struct block_list *make_list(void)
{
	struct block_list head = {.capacity = blocks_count(),
				  .contexts = contexts_count(),
				  .maker = this_process.pid},
			  *list;

	head.capacity += head.capacity / 16 + 16;
	head.mapped_bytes = head.used_bytes =
		roundup(sizeof head + head.capacity * sizeof head.blocks[0] +
				(head.contexts + 1) * sizeof(uint32_t),
			sizeof(uintptr_t));
	for (uint32_t number = head.contexts; number; number--)
		head.mapped_bytes += stack_bytes(contexts_get(number));
	/* A second change in the same millisecond would leave no mark. */
	if (this_process.table->changed_ms <= process_age_ms())
		head.changed_ms = this_process.table->changed_ms;
	if (!sandbox_allows(NEED_MAP) || head.mapped_bytes > UINT32_MAX)
		return NULL;
	list = mmap(NULL, head.mapped_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
		    -1, 0);
	if (list == MAP_FAILED)
		return NULL;
	*list = head;
	blocks_visit(list_block, list);
	return list;
}

static bool takes_eager_turn(const struct block_list *list)
{
	int64_t now_ms, credit_ms = list->held_bytes < BURST_MIN_BYTES
					    ? 0
					    : (BURST_CHILDREN - 1) * EAGER_EVERY_MS;

	if (list->held_bytes < EAGER_MIN_BYTES || list->count > EAGER_MAX_BLOCKS)
		return false;
	now_ms = monotonic_ns() / NS_PER_MS;
	if (eager_spent_until_ms > now_ms + credit_ms)
		return false;
	eager_spent_until_ms = MAX(eager_spent_until_ms, now_ms) + EAGER_EVERY_MS;
	return true;
}

static bool is_up_to_date(const struct block_list *list)
{
	return this_process.has_unclaimed_blocks ||
	       (list && list->maker == this_process.pid && list->changed_ms &&
		list->changed_ms == this_process.table->changed_ms);
}

static NOINLINE void prepare(void)
{
	KEEP_ERRNO;
	bool eager;

	runtime_enter();
	lock_take(&inheritance.lock);
	if (!is_up_to_date(current))
		replace_list(make_list());
	if (!current)
		runtime_note_gap(GAP_CHILD);
	eager = current && current->count && (expects_daemon || takes_eager_turn(current));
	/* A write to a page that the last fork has shared would cost a fault. */
	if (is_eager != eager || expects_daemon) {
		is_eager = eager;
		expects_daemon = false;
	}
	lock_release(&inheritance.lock);
	runtime_leave();
}

void inheritance_prepare(void)
{
	/* The list of a process that has stopped counting is out of date. */
	if (!this_process.tracking && current)
		current = NULL;
	if (!this_process.tracking || settings.has_thread || this_thread.locked)
		return;
	if (this_process.has_unclaimed_blocks || (this_process.table && contexts_count()))
		prepare();
}

void inheritance_release(void)
{
	replace_list(NULL);
}

void inheritance_expect_daemon(void)
{
	expects_daemon = true;
}

IN_EVERY_CHILD bool inheritance_begin(void)
{
	if (!current || !current->count)
		return false;
	this_process.has_unclaimed_blocks = true;
	/* A program often forks twice to become a daemon. */
	if (is_eager)
		eager_spent_until_ms = 0;
	return is_eager;
}

static NOINLINE struct context *context_of(const struct listed_stack *listed)
{
	struct call_stack stack = {.cut = listed->cut};

	for (; stack.depth < listed->depth; stack.depth++)
		stack.frames[stack.depth] = frame_at(listed->addresses[stack.depth]);
	return contexts_of_inherited(&stack, listed->origin);
}

COLD void inheritance_claim_now(void)
{
	KEEP_ERRNO;
	struct block_list *list;

	lock_take(&inheritance.lock);
	list = this_process.has_unclaimed_blocks ? current : NULL;
	for (size_t i = 0; list && i < list->count; i++) {
		const struct listed_block *block = &list->blocks[i];
		struct listed_stack *stack = stack_at(list, block->stack);

		if (stack->claimed_by != this_process.pid)
			stack->context = context_of(stack);
		stack->claimed_by = this_process.pid;
		if (!stack->context ||
		    !blocks_add(block->address, block->size, block->weight, 0, stack->context))
			runtime_note_dropped(block->weight);
	}
	if (list)
		replace_list(NULL);
	this_process.has_unclaimed_blocks = false;
	lock_release(&inheritance.lock);
}

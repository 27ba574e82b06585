#include "client/runtime/core/contexts.h"

#include "client/runtime/core/arena.h"
#include "client/runtime/core/settings.h"
#include "proto/base/hash.h"

#define BUCKETS (1U << 16)
#define SHORTCUT_SETS (1U << 14)
#define SHORTCUT_WAYS 4
#define NUMBER_MASK ((1U << CONTEXT_NUMBER_BITS) - 1)

_Static_assert(MAX_CONTEXTS + 1 <= NUMBER_MASK && MAX_FRAMES <= UINT8_MAX, "they fit their bits");

/* Contexts are never removed, so readers need no lock. */
static struct WIPED_ON_FORK {
	struct lock lock;
	_Atomic uint32_t count;
	struct context *by_number[MAX_CONTEXTS + 2];
	_Atomic(struct context *) buckets[BUCKETS];
	/* The upper bits of a fingerprint above a context's number; the lower ones pick the set. */
	CACHE_LINE_ALIGNED _Atomic uint64_t shortcuts[SHORTCUT_SETS][SHORTCUT_WAYS];
} contexts;

void contexts_init(void)
{
	runtime_wipe_on_fork(&contexts, sizeof contexts);
}

static struct context *look_up(const struct call_stack *stack, uint64_t hash)
{
	struct context *context = contexts.buckets[hash % BUCKETS];

	while (context && (context->hash != hash || context->depth != stack->depth))
		context = context->next_in_bucket;
	return context;
}

static struct context *add(const struct call_stack *stack, uint64_t hash)
{
	size_t frame_bytes = stack->depth * sizeof stack->frames[0];
	struct context *context = arena_zeroed(sizeof *context + frame_bytes);

	if (!context)
		return NULL;
	context->next_in_bucket = contexts.buckets[hash % BUCKETS];
	context->hash = hash;
	context->number = contexts.count + 1;
	context->depth = (uint8_t)stack->depth;
	context->cut = stack->cut;
	memcpy(context->frames, stack->frames, frame_bytes);
	contexts.by_number[context->number] = context;
	contexts.count = context->number;
	contexts.buckets[hash % BUCKETS] = context;
	return context;
}

/* 64 bits tell stacks apart here, as they do in the daemon's context ids. */
static uint64_t hash_of(const struct call_stack *stack)
{
	return hash64(stack->frames, stack->depth * sizeof stack->frames[0], 0) ^ stack->cut;
}

static struct context *find(struct call_stack *stack)
{
	uint64_t hash = hash_of(stack);
	struct context *context = look_up(stack, hash);

	if (LIKELY(context))
		return context;
	lock_take(&contexts.lock);
	if (!(context = look_up(stack, hash)) && contexts.count >= MAX_CONTEXTS) {
		stack->depth = 0;
		stack->cut = true;
		hash = hash_of(stack);
		context = look_up(stack, hash);
	}
	if (!context)
		context = add(stack, hash);
	lock_release(&contexts.lock);
	return context;
}

static NOINLINE uint32_t unwind_and_find(const void *frame_address)
{
	struct call_stack stack;
	struct context *context;

	unwind(frame_address, &stack);
	context = find(&stack);
	return context ? context->number : 0;
}

static NOINLINE uint32_t add_shortcut(const void *frame_address, uint64_t fingerprint)
{
	_Atomic uint64_t *set = contexts.shortcuts[fingerprint % SHORTCUT_SETS];
	uint32_t number = unwind_and_find(frame_address);

	if (!fingerprint || !number)
		return number;
	for (size_t way = SHORTCUT_WAYS - 1; way; way--)
		atomic_store_explicit(&set[way], set[way - 1], memory_order_release);
	atomic_store_explicit(&set[0], (fingerprint & ~(uint64_t)NUMBER_MASK) | number,
			      memory_order_release);
	return number;
}

uint32_t contexts_number_here(const void *frame_address)
{
	uint64_t fingerprint = unwind_fingerprint(frame_address);
	_Atomic uint64_t *set = contexts.shortcuts[fingerprint % SHORTCUT_SETS];

	for (size_t way = 0; fingerprint && way < SHORTCUT_WAYS; way++) {
		uint64_t shortcut = atomic_load_explicit(&set[way], memory_order_acquire);

		if (LIKELY((shortcut ^ fingerprint) <= NUMBER_MASK))
			return shortcut & NUMBER_MASK;
	}
	return add_shortcut(frame_address, fingerprint);
}

/* Samples are too few for a shortcut to be in the processor's cache. */
struct context *contexts_here(const void *frame_address)
{
	return contexts_get(settings.hello.schema.sample_bytes
				    ? unwind_and_find(frame_address)
				    : contexts_number_here(frame_address));
}

uint32_t contexts_count(void)
{
	return contexts.count;
}

struct context *contexts_get(uint32_t number)
{
	return contexts.by_number[number];
}

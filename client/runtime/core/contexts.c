#include "client/runtime/core/contexts.h"

#include "client/runtime/core/arena.h"
#include "client/runtime/core/figures.h"
#include "client/runtime/core/settings.h"
#include "proto/base/hash.h"

#define SAMPLING_BUCKETS (1U << 13)
#define ALL_BUCKETS (1U << 16)
#define NUMBERS_PER_PAGE 512
#define SHORTCUT_SETS (1U << 14)
#define SHORTCUT_WAYS 4
#define NUMBER_MASK ((1U << CONTEXT_NUMBER_BITS) - 1)

_Static_assert(MAX_CONTEXTS + 1 <= NUMBER_MASK && MAX_FRAMES <= UINT8_MAX, "they fit their bits");

/* Contexts are never removed, so readers need no lock. */
static struct WIPED_ON_FORK {
	struct lock lock;
	_Atomic uint32_t count;
	struct context **by_number[MAX_CONTEXTS / NUMBERS_PER_PAGE + 1];
} contexts;

/* These two are mapped at the start, and wiped in a child. Sampling needs little of them. */
static _Atomic(struct context *) *buckets;
static size_t bucket_mask;
/* The upper bits of a fingerprint above a context's number; the lower ones pick the set. */
static _Atomic uint64_t (*shortcuts)[SHORTCUT_WAYS];

bool contexts_init(void)
{
	bool samples = settings.hello.schema.sample_bytes;

	runtime_wipe_on_fork(&contexts, sizeof contexts);
	bucket_mask = (samples ? SAMPLING_BUCKETS : ALL_BUCKETS) - 1;
	buckets = runtime_map_sparse((bucket_mask + 1) * sizeof *buckets);
	return buckets &&
	       (samples || (shortcuts = runtime_map_sparse(SHORTCUT_SETS * sizeof *shortcuts)));
}

static struct context *look_up(const struct call_stack *stack, uint64_t hash)
{
	struct context *context = buckets[hash & bucket_mask];

	while (context && (context->hash != hash || context->depth != stack->depth))
		context = context->next_in_bucket;
	return context;
}

static struct context *add(const struct call_stack *stack, uint64_t hash, enum memory_kind memory,
			   const uint8_t *origin)
{
	size_t frame_bytes = origin		   ? WIRE_PROCESS_ID_SIZE
			     : settings.has_thread ? stack->depth * sizeof stack->frames[0]
						   : 0;
	struct context ***page = &contexts.by_number[(contexts.count + 1) / NUMBERS_PER_PAGE];
	struct context *context;

	if ((!*page && !(*page = arena_zeroed(NUMBERS_PER_PAGE * sizeof(void *)))) ||
	    !(context = arena_zeroed(sizeof *context + frame_bytes)))
		return NULL;
	context->memory = (uint8_t)memory;
	memcpy(context->frames, origin ? (const void *)origin : stack->frames, frame_bytes);
	if (!settings.has_thread && !figures_add_context(context, stack)) {
		memory_free(context, sizeof *context + frame_bytes);
		return NULL;
	}
	context->next_in_bucket = buckets[hash & bucket_mask];
	context->hash = hash;
	context->number = contexts.count + 1;
	context->depth = (uint8_t)stack->depth;
	context->cut = stack->cut;
	(*page)[context->number % NUMBERS_PER_PAGE] = context;
	contexts.count = context->number;
	buckets[hash & bucket_mask] = context;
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
	if (!(context = look_up(stack, hash)) && contexts.count < MAX_CONTEXTS)
		context = add(stack, hash, MEMORY_HEAP, NULL);
	if (!context) {
		stack->depth = 0;
		stack->cut = true;
		hash = hash_of(stack);
		if (!(context = look_up(stack, hash)))
			context = add(stack, hash, MEMORY_HEAP, NULL);
	}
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
	_Atomic uint64_t *set = shortcuts[fingerprint % SHORTCUT_SETS];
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
	_Atomic uint64_t *set = shortcuts[fingerprint % SHORTCUT_SETS];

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
	uint32_t number = settings.hello.schema.sample_bytes ? unwind_and_find(frame_address)
							     : contexts_number_here(frame_address);

	return number ? contexts_get(number) : NULL;
}

static struct context *find_other(const struct call_stack *stack, enum memory_kind memory,
				  const uint8_t *origin)
{
	uint64_t hash = hash_of(stack) ^ hash64(origin, origin ? WIRE_PROCESS_ID_SIZE : 0, memory);
	struct context *context = look_up(stack, hash);

	if (context)
		return context;
	lock_take(&contexts.lock);
	if (!(context = look_up(stack, hash)) && contexts.count < MAX_CONTEXTS)
		context = add(stack, hash, memory, origin);
	lock_release(&contexts.lock);
	return context;
}

struct context *contexts_of_mapping(struct call_site site)
{
	struct call_stack stack;

	if (site.frame_address) {
		unwind(site.frame_address, &stack);
	} else {
		stack.frames[0] = frame_at((uintptr_t)site.caller - 1);
		stack.depth = stack.frames[0] != 0;
		stack.cut = true;
	}
	return find_other(&stack, MEMORY_MMAP, NULL);
}

struct context *contexts_of_inherited(const struct call_stack *stack,
				      const uint8_t origin[WIRE_PROCESS_ID_SIZE])
{
	return find_other(stack, MEMORY_INHERITED, origin);
}

uint32_t contexts_count(void)
{
	return contexts.count;
}

struct context *contexts_get(uint32_t number)
{
	return contexts.by_number[number / NUMBERS_PER_PAGE][number % NUMBERS_PER_PAGE];
}

void contexts_hold_all(void)
{
	lock_take(&contexts.lock);
	for (uint32_t number = contexts.count; number; number--)
		lock_take(&contexts_get(number)->lock);
}

void contexts_release_all(void)
{
	for (uint32_t number = contexts.count; number; number--)
		lock_release(&contexts_get(number)->lock);
	lock_release(&contexts.lock);
}

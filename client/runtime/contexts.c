#include "client/runtime/contexts.h"

#include <stdatomic.h>

#include "client/runtime/arena.h"
#include "client/runtime/runtime.h"
#include "proto/util/hash.h"

#define BUCKETS (1U << 16)

/* Contexts are never removed, so readers need no lock. */
static struct WIPED_ON_FORK {
	pthread_mutex_t lock;
	_Atomic uint32_t count;
	struct context *by_number[MAX_CONTEXTS + 2];
	_Atomic(struct context *) buckets[BUCKETS];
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
	context->depth = stack->depth;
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

struct context *contexts_find(struct call_stack *stack)
{
	uint64_t hash = hash_of(stack);
	struct context *context = look_up(stack, hash);

	if (LIKELY(context))
		return context;
	pthread_mutex_lock(&contexts.lock);
	if (!(context = look_up(stack, hash)) && contexts.count >= MAX_CONTEXTS) {
		stack->depth = 0;
		stack->cut = true;
		hash = hash_of(stack);
		context = look_up(stack, hash);
	}
	if (!context)
		context = add(stack, hash);
	pthread_mutex_unlock(&contexts.lock);
	return context;
}

uint32_t contexts_count(void)
{
	return contexts.count;
}

struct context *contexts_get(uint32_t number)
{
	return contexts.by_number[number];
}

/*
 * A private, static copy of libgcc's unwinder reads the tables; this file caches its answer for
 * each address, and follows those. libunwind would not do: it keeps a pipe in the program's
 * descriptor table, takes the loader's lock, and Debian's static build cannot go into a shared
 * library.
 */
#include "client/runtime/core/unwind.h"

#include <sys/syscall.h>
#include <unwind.h>

#include "client/runtime/core/allocator.h"
#include "client/runtime/core/runtime.h"
#include "client/runtime/counting/instrumented.h"

#ifndef __x86_64__
#error "the runtime unwinds x86-64 only"
#endif

#define CACHE_SET_BITS 12
#define CACHE_WAYS 4
#define LARGEST_FRAME ((uintptr_t)64 << 20)
#define NEAR_KNOWN_STACK ((uintptr_t)256 << 10)
/* Leaves room for the frames that are hidden. */
#define MAX_STEPS (MAX_FRAMES + 8)

/* DWARF's register numbers, and what libgcc says of a register. */
enum {
	REGISTER_RBP = 6,
	REGISTER_RSP = 7,
	REGISTER_RETURN = 16,
	REGISTER_COLUMNS = 18,
	KEPT_IN_PLACE = 0,
	KEPT_AT_OFFSET = 1,
	KEPT_NOWHERE = 6, /* 7 from GCC 13 on */
};

/* The layouts that libgcc's frozen interface fills in. No header declares them. */
struct libgcc_frame {
	void *cfa, *handler;
	long cfa_offset, arguments_size;
	long offset[REGISTER_COLUMNS];
	unsigned short cfa_register, return_column;
	char kept[REGISTER_COLUMNS];
};

struct libgcc_bases {
	void *text, *data, *function;
};

const void *_Unwind_Find_FDE(void *pc, struct libgcc_bases *bases);
struct libgcc_frame *__frame_state_for(void *pc, struct libgcc_frame *frame);

enum step {
	STEP_FROM_RSP,
	STEP_FROM_RBP,
	STEP_OUTERMOST,
	STEP_NO_TABLE,
	STEP_UNUSUAL, /* a signal frame or a realigned stack: libgcc must do the walk */
};

/* How to get from a frame to its caller's, whose stack pointer is called the CFA. */
union rule {
	struct {
		uint32_t cfa_offset;
		uint32_t rbp_below_cfa : 15; /* in bytes; 0: rbp is unchanged */
		uint32_t module : MODULE_NUMBER_BITS;
		uint32_t hidden : 1;
		uint32_t step : 3;
	};
	uint64_t bits;
};

/* Read without a lock: `check` is the address xor the rule, so a torn entry matches nothing. */
struct cached_rule {
	_Atomic uint64_t check, rule;
};

/*
 * The usual rules have a brief form, above the return address in one word: nothing for a plain
 * frame pointer, or else the frame's size above the place of rbp, both in words.
 */
#define BRIEF_SLOTS (1U << 14)
#define BRIEF_SHIFT 47
#define BRIEF_RBP_BITS 4
#define BRIEF_FRAME_BITS 13
#define BRIEF_MAX_RBP_BELOW 120
#define BRIEF_OUTERMOST 1 /* a frame of no size */

static struct WIPED_ON_FORK {
	struct cached_rule sets[1 << CACHE_SET_BITS][CACHE_WAYS];
	_Atomic uint64_t brief[BRIEF_SLOTS];
	_Atomic uint64_t salt; /* changes when addresses may come to mean something else */
} cache;

void unwind_init(void)
{
	runtime_wipe_on_fork(&cache, sizeof cache);
}

static enum step read_step(uintptr_t pc, union rule *rule)
{
	struct libgcc_frame frame;
	long rbp_offset;

	if (!__frame_state_for((void *)pc, &frame) || frame.return_column != REGISTER_RETURN)
		return STEP_UNUSUAL;
	if (frame.kept[REGISTER_RETURN] >= KEPT_NOWHERE)
		return STEP_OUTERMOST;
	if (frame.kept[REGISTER_RETURN] != KEPT_AT_OFFSET || frame.offset[REGISTER_RETURN] != -8 ||
	    frame.kept[REGISTER_RSP] != KEPT_IN_PLACE || frame.cfa_offset <= 0 ||
	    frame.cfa_offset > INT32_MAX)
		return STEP_UNUSUAL;
	rule->cfa_offset = (uint32_t)frame.cfa_offset;
	rbp_offset = frame.offset[REGISTER_RBP];
	if (frame.kept[REGISTER_RBP] == KEPT_AT_OFFSET && rbp_offset < 0 &&
	    -rbp_offset <= INT16_MAX)
		rule->rbp_below_cfa = (uint32_t)-rbp_offset & INT16_MAX;
	else if (frame.kept[REGISTER_RBP] != KEPT_IN_PLACE)
		return STEP_UNUSUAL;
	if (frame.cfa_register == REGISTER_RSP)
		return STEP_FROM_RSP;
	return frame.cfa_register == REGISTER_RBP ? STEP_FROM_RBP : STEP_UNUSUAL;
}

static bool is_runtime(const struct link_map *module)
{
	return module == module_of(&cache) || module == instrumented_libc_module();
}

static COLD union rule learn_rule(uintptr_t pc, struct cached_rule *set)
{
	union rule rule = {.module = modules_number_at(pc) & ((1U << MODULE_NUMBER_BITS) - 1)};
	struct libgcc_bases bases;
	size_t way = 0;

	rule.step = STEP_NO_TABLE;
	/* Code in no module comes and goes unannounced, so it is not cached. */
	if (!rule.module)
		return rule;
	if (_Unwind_Find_FDE((void *)pc, &bases)) {
		enum step step = read_step(pc, &rule);

		rule.step = step & 7;
		rule.hidden = allocator_is_operator_new(bases.function) ||
			      is_runtime(module_of((const void *)pc));
	}
	while (way < CACHE_WAYS && set[way].rule)
		way++;
	if (way == CACHE_WAYS)
		way = __builtin_ia32_rdtsc() / 64 % CACHE_WAYS;
	atomic_store_explicit(&set[way].rule, rule.bits, memory_order_release);
	atomic_store_explicit(&set[way].check, pc ^ rule.bits, memory_order_release);
	return rule;
}

static ALWAYS_INLINE union rule rule_for(uintptr_t pc)
{
	struct cached_rule *set = cache.sets[(pc ^ pc >> CACHE_SET_BITS) % COUNT_OF(cache.sets)];

	for (size_t way = 0; way < CACHE_WAYS; way++) {
		uint64_t bits = atomic_load_explicit(&set[way].rule, memory_order_acquire);

		if (LIKELY((atomic_load_explicit(&set[way].check, memory_order_acquire) ^ bits) ==
			   pc))
			return (union rule){.bits = bits};
	}
	return learn_rule(pc, set);
}

void unwind_forget_module(unsigned number)
{
	for (size_t set = 0; set < COUNT_OF(cache.sets); set++) {
		for (size_t way = 0; way < CACHE_WAYS; way++) {
			struct cached_rule *entry = &cache.sets[set][way];

			if ((union rule){.bits = entry->rule}.module == number)
				entry->check = entry->rule = 0;
		}
	}
	for (size_t i = 0; i < BRIEF_SLOTS; i++)
		if (cache.brief[i])
			cache.brief[i] = 0;
	cache.salt += 0x9e3779b97f4a7c15;
}

/* The kernel reads the new mask, and may fault, before it looks at the invalid first argument. */
static bool page_is_readable(uintptr_t page)
{
	KEEP_ERRNO;

	return syscall(SYS_rt_sigprocmask, ~0, page, NULL, 8) < 0 && errno == EINVAL;
}

/* A coroutine library or hand-written code can have wrong tables, which must not crash the walk. */
static COLD bool extend_known_stack(uintptr_t end)
{
	if (end - this_thread.stack_high > LARGEST_FRAME)
		return false;
	for (; this_thread.stack_high < end; this_thread.stack_high += PAGE_BYTES)
		if (!page_is_readable(this_thread.stack_high))
			return false;
	return true;
}

static COLD void move_known_stack(uintptr_t sp)
{
	uintptr_t low = this_thread.stack_low, high = this_thread.stack_high;

	this_thread.stack_low = sp & ~(PAGE_BYTES - 1);
	this_thread.stack_high = roundup(sp, PAGE_BYTES);
	if (sp < low && low - sp <= NEAR_KNOWN_STACK && extend_known_stack(low))
		this_thread.stack_high = high;
}

/* False when the stack is full. */
static ALWAYS_INLINE bool add_frame(struct call_stack *stack, uintptr_t pc, union rule rule)
{
	if (rule.hidden)
		return true;
	if (stack->depth == MAX_FRAMES)
		return false;
	stack->frames[stack->depth++] = rule.module ? (uint64_t)rule.module << FRAME_ADDRESS_BITS |
							      (pc - modules_bias(rule.module))
						    : 0;
	return true;
}

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *context, void *argument)
{
	struct call_stack *stack = argument;
	int interrupted = 0;
	uintptr_t pc = _Unwind_GetIPInfo(context, &interrupted);
	union rule rule;

	if (!pc)
		return _URC_END_OF_STACK;
	pc -= !interrupted;
	rule = rule_for(pc);
	stack->cut = !add_frame(stack, pc, rule) || rule.step == STEP_NO_TABLE;
	return stack->cut ? _URC_END_OF_STACK : _URC_NO_REASON;
}

static COLD void unwind_slowly(struct call_stack *stack)
{
	stack->depth = 0;
	_Unwind_Backtrace(visit_frame, stack);
}

/* The registers that the walk needs, as they are in one frame. */
struct position {
	uintptr_t sp, rbp;
};

static ALWAYS_INLINE struct position first_position(const void *frame_address)
{
	struct position at = {(uintptr_t)frame_address + 16, *(const uintptr_t *)frame_address};

	if (UNLIKELY(at.sp < this_thread.stack_low || at.sp > this_thread.stack_high))
		move_known_stack(at.sp);
	return at;
}

static ALWAYS_INLINE uintptr_t return_address_at(struct position at)
{
	return ((const uintptr_t *)at.sp)[-1];
}

/* False if the rule leads off the stack. */
static ALWAYS_INLINE bool step_out(struct position *at, union rule rule)
{
	uintptr_t cfa = (rule.step == STEP_FROM_RBP ? at->rbp : at->sp) + rule.cfa_offset;

	if (UNLIKELY(cfa <= at->sp || cfa % 8 || cfa - at->sp < rule.rbp_below_cfa ||
		     (cfa > this_thread.stack_high && !extend_known_stack(cfa))))
		return false;
	if (rule.rbp_below_cfa)
		at->rbp = *(const uintptr_t *)(cfa - rule.rbp_below_cfa);
	at->sp = cfa;
	return true;
}

void unwind(const void *frame_address, struct call_stack *stack)
{
	struct position at = first_position(frame_address);

	stack->depth = 0;
	stack->cut = true;
	for (unsigned steps = 0; steps < MAX_STEPS; steps++) {
		uintptr_t return_address = return_address_at(at);
		union rule rule;

		if (UNLIKELY(return_address < PAGE_BYTES)) {
			stack->cut = return_address != 0;
			return;
		}
		rule = rule_for(return_address - 1);
		if (UNLIKELY(!add_frame(stack, return_address - 1, rule)))
			return;
		if (UNLIKELY(rule.step > STEP_FROM_RBP)) {
			stack->cut = rule.step != STEP_OUTERMOST;
			if (rule.step == STEP_UNUSUAL)
				unwind_slowly(stack);
			return;
		}
		if (!step_out(&at, rule))
			return;
	}
}

static ALWAYS_INLINE uint64_t mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15;
	return hash << 29 | hash >> 35;
}

/* A slot keeps its first rule, so that threads with two hot addresses for it do not fight. */
static void keep_briefly(_Atomic uint64_t *slot, uintptr_t return_address, union rule rule)
{
	uint64_t brief;

	if (rule.step == STEP_FROM_RBP && rule.cfa_offset == 16 && rule.rbp_below_cfa == 16)
		brief = 0;
	else if (rule.step == STEP_OUTERMOST)
		brief = BRIEF_OUTERMOST;
	else if (rule.step == STEP_FROM_RSP && (rule.cfa_offset | rule.rbp_below_cfa) % 8 == 0 &&
		 rule.cfa_offset / 8 < 1U << BRIEF_FRAME_BITS &&
		 rule.rbp_below_cfa <= MIN(rule.cfa_offset, BRIEF_MAX_RBP_BELOW))
		brief = rule.cfa_offset / 8 << BRIEF_RBP_BITS | rule.rbp_below_cfa / 8;
	else
		return;
	if (!(return_address >> BRIEF_SHIFT) && !atomic_load_explicit(slot, memory_order_relaxed))
		atomic_store_explicit(slot, brief << BRIEF_SHIFT | return_address,
				      memory_order_relaxed);
}

enum walk {
	WALK_GOES_ON,
	WALK_ENDS,
	WALK_FAILS
};

static NOINLINE enum walk step_by_rule(struct position *at)
{
	uintptr_t return_address = return_address_at(*at);
	union rule rule;

	if (return_address < PAGE_BYTES)
		return WALK_ENDS;
	rule = rule_for(return_address - 1);
	keep_briefly(&cache.brief[return_address % BRIEF_SLOTS], return_address, rule);
	if (rule.step > STEP_FROM_RBP)
		return rule.step == STEP_UNUSUAL || !rule.module ? WALK_FAILS : WALK_ENDS;
	return step_out(at, rule) ? WALK_GOES_ON : WALK_FAILS;
}

/*
 * Where a frame is known to be a plain one, the next address does not wait for a rule to be looked
 * up: the processor runs ahead along the frame pointers, and checks on the side.
 */
uint64_t unwind_fingerprint(const void *frame_address)
{
	struct position at = first_position(frame_address);
	uint64_t hash = atomic_load_explicit(&cache.salt, memory_order_relaxed);
	/* A frame that starts within `room` of `low` can be read. */
	uintptr_t low = (uintptr_t)frame_address, room = this_thread.stack_high - 16 - low;

	for (unsigned steps = MAX_STEPS; steps; steps--) {
		uintptr_t return_address = return_address_at(at);
		uint64_t brief = atomic_load_explicit(&cache.brief[return_address % BRIEF_SLOTS],
						      memory_order_relaxed) ^
				 return_address;
		uintptr_t cfa = at.sp + 8 * (brief >> (BRIEF_SHIFT + BRIEF_RBP_BITS));
		struct position slow;
		enum walk walk;

		hash = mix(hash, return_address);
		if (LIKELY(!brief)) {
			if (LIKELY(at.rbp - low <= room)) {
				at = (struct position){at.rbp + 16, *(const uintptr_t *)at.rbp};
				continue;
			}
		} else if (LIKELY(!(brief << (64 - BRIEF_SHIFT)) &&
				  !(return_address >> BRIEF_SHIFT) && cfa - 16 - low <= room)) {
			size_t rbp_below = (brief >> BRIEF_SHIFT) % (1U << BRIEF_RBP_BITS);

			if (cfa == at.sp)
				break;
			at = (struct position){
				cfa, rbp_below ? *((const uintptr_t *)cfa - rbp_below) : at.rbp};
			continue;
		}
		slow = at;
		if ((walk = step_by_rule(&slow)) == WALK_FAILS)
			return 0;
		if (walk == WALK_ENDS)
			break;
		at = slow;
		room = this_thread.stack_high - 16 - low;
	}
	return mix(hash, 0);
}

/*
 * Walks stacks. Nearly every frame has a simple rule for finding its caller, which this file takes
 * from the unwind tables once for each return address, and caches.
 */
#include "client/runtime/core/unwind.h"

#include <assert.h>

#include "client/runtime/core/allocator.h"
#include "client/runtime/core/unwind_general.h"

#define CACHE_SET_BITS 12
#define CACHE_WAYS 4
/* The loader's entry code has no unwind table, and is shorter than this. */
#define LOADER_ENTRY_BYTES 96
/* Hidden frames take steps too. */
#define MAX_STEPS (MAX_FRAMES + 8)
#define CFA_OFFSET_BITS 21
#define BELOW_BITS 13
#define WORD ((int32_t)sizeof(uintptr_t))

enum step {
	STEP_FROM_SP,
	STEP_FROM_FP,
	STEP_OUTERMOST,
	STEP_NO_TABLE,
	STEP_UNUSUAL, /* a signal frame or a realigned stack: the walk needs all registers */
};

/* How to get from a frame to its caller's, whose stack pointer is called the CFA. */
union rule {
	struct {
		uint64_t cfa_offset : CFA_OFFSET_BITS;
		/* Where these are saved, in words below the CFA. 0: the frame pointer is unchanged.
		 */
		uint64_t fp_below : BELOW_BITS, return_below : BELOW_BITS;
		uint64_t module : MODULE_NUMBER_BITS;
		uint64_t hidden : 1;
		uint64_t step : 3;
	};
	uint64_t bits;
};

/* Read without a lock: `check` is the address xor the rule, so a torn entry matches nothing. */
struct cached_rule {
	_Atomic uint64_t check, rule;
};

/*
 * For fingerprints on x86-64, the usual rules also have a brief form that shares one word with the
 * return address. Its upper bits are 0 for a frame with a frame pointer. Otherwise they hold the
 * frame's size and, below that, where the frame pointer is saved, both in words.
 */
#define BRIEF_SLOTS (1U << 14)
#define BRIEF_SHIFT 47
#define BRIEF_FP_BITS 4
#define BRIEF_FRAME_BITS 13
#define BRIEF_MAX_FP_BELOW 15U
#define BRIEF_OUTERMOST 1 /* a frame of no size */

static struct WIPED_ON_FORK {
	struct cached_rule sets[1 << CACHE_SET_BITS][CACHE_WAYS];
	_Atomic uint64_t brief[BRIEF_SLOTS];
	_Atomic uint64_t salt; /* changes all fingerprints when a module is unloaded */
	_Atomic unsigned evictions;
} cache;

static uintptr_t loader_entry;

void unwind_init(void)
{
	const Elf64_Ehdr *loader = (const void *)_r_debug.r_ldbase;

	runtime_wipe_on_fork(&cache, sizeof cache);
	stack_bounds_init();
	loader_entry = loader ? (uintptr_t)loader + loader->e_entry : 0;
}

/* In words; 0 if the register is not saved at a place that a rule can hold. */
static uint32_t words_below_cfa(struct saved_register saved)
{
	return saved.how == SAVED_AT_OFFSET && saved.value < 0 && saved.value % WORD == 0 &&
			       saved.value > -WORD * (1 << BELOW_BITS)
		       ? (uint32_t)(-saved.value / WORD)
		       : 0;
}

static enum step simplify(const struct frame_row *row, union rule *rule)
{
	const struct frame_rules *rules = &row->rules;
	struct saved_register fp = rules->registers[REGISTER_FP];

	if (rules->registers[REGISTER_RETURN].how == SAVED_NOWHERE)
		return STEP_OUTERMOST;
	rule->return_below =
		words_below_cfa(rules->registers[REGISTER_RETURN]) % (1U << BELOW_BITS);
	rule->fp_below = words_below_cfa(fp) % (1U << BELOW_BITS);
	if (!rule->return_below || (CPU_PUSHES_RETURN_ADDRESS && rule->return_below != 1) ||
	    (!rule->fp_below && fp.how != SAVED_IN_PLACE) ||
	    rules->registers[REGISTER_SP].how != SAVED_IN_PLACE || rules->cfa_expression ||
	    rules->cfa_offset <= 0 || rules->cfa_offset >> CFA_OFFSET_BITS || row->is_signal_frame)
		return STEP_UNUSUAL;
	rule->cfa_offset = (uint32_t)rules->cfa_offset % (1U << CFA_OFFSET_BITS);
	if (rules->cfa_register == REGISTER_SP)
		return STEP_FROM_SP;
	return rules->cfa_register == REGISTER_FP ? STEP_FROM_FP : STEP_UNUSUAL;
}

static bool is_signal_return(uintptr_t address)
{
	return CPU_LACKS_SIGNAL_TABLES && memory_is_readable(address) &&
	       cpu_returns_from_signal(address);
}

static bool find_row(uintptr_t pc, struct frame_row *row)
{
	if (eh_frame_find(pc, row))
		return true;
	if (!is_signal_return(pc + 1))
		return false;
	*row = (struct frame_row){.is_signal_frame = true, .rules.cfa_register = REGISTER_SP};
	for (int number = 0; number < REGISTER_COUNT; number++)
		row->rules.registers[number] =
			(struct saved_register){SAVED_AT_OFFSET, cpu_place_in_signal_frame(number)};
	return true;
}

static enum step read_step(uintptr_t pc, union rule *rule)
{
	struct frame_row row;

	if (eh_frame_find(pc, &row)) {
		rule->hidden = allocator_is_operator_new((const void *)row.function) ||
			       module_is_runtime(module_of((const void *)pc));
		return simplify(&row, rule);
	}
	/* makecontext makes a coroutine's first frame return to the start of a function. */
	if (pc - loader_entry < LOADER_ENTRY_BYTES ||
	    (eh_frame_find(pc + 1, &row) && row.function == pc + 1))
		return STEP_OUTERMOST;
	return STEP_NO_TABLE;
}

static COLD union rule learn_rule(uintptr_t pc, struct cached_rule *set)
{
	union rule rule = {.module = modules_number_at(pc) & ((1U << MODULE_NUMBER_BITS) - 1)};
	enum step step = is_signal_return(pc + 1) ? STEP_UNUSUAL
			 : rule.module		  ? read_step(pc, &rule)
						  : STEP_NO_TABLE;
	size_t way = 0;

	rule.step = step & 7;
	/* Code outside any module comes and goes unannounced, so it is not cached. */
	if (!rule.module)
		return rule;
	while (way < CACHE_WAYS && set[way].rule)
		way++;
	if (way == CACHE_WAYS)
		way = cache.evictions++ % CACHE_WAYS;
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

/* False when the stack is full. */
static ALWAYS_INLINE bool add_frame(struct call_stack *stack, uintptr_t pc, union rule rule)
{
	if (rule.hidden)
		return true;
	if (stack->depth == MAX_FRAMES)
		return false;
	stack->frames[stack->depth++] =
		rule.module ? (uint64_t)rule.module << FRAME_ADDRESS_BITS |
				      ((pc - modules_bias(rule.module)) & FRAME_ADDRESS_MASK)
			    : 0;
	return true;
}

/* False if the rule leads off the stack. */
static ALWAYS_INLINE bool step_out(struct position *at, union rule rule, struct readable *known)
{
	uintptr_t cfa = (rule.step == STEP_FROM_FP ? at->fp : at->sp) + rule.cfa_offset;
	const uintptr_t *saved = (const uintptr_t *)cfa - rule.fp_below;

	if (rule.fp_below) {
		if (UNLIKELY(!stack_can_read(known, (uintptr_t)saved)))
			return false;
		at->fp = *saved;
	}
	saved = (const uintptr_t *)cfa - (CPU_PUSHES_RETURN_ADDRESS ? 1 : rule.return_below);
	if (UNLIKELY(!stack_can_read(known, (uintptr_t)saved)))
		return false;
	at->sp = cfa;
	at->pc = cpu_plain_address(*saved);
	return true;
}

/* Starts again, and keeps track of every register that a frame has saved. */
static COLD void unwind_slowly(const void *frame_address, struct call_stack *stack)
{
	struct position at = cpu_first_position(frame_address);
	struct registers registers = {
		.values = {[REGISTER_FP] = at.fp, [REGISTER_SP] = at.sp, [REGISTER_PC] = at.pc},
		.known = 1ULL << REGISTER_FP | 1ULL << REGISTER_SP | 1ULL << REGISTER_PC,
		.readable = stack_bounds_from(cpu_lowest_address(frame_address)),
	};
	struct frame_row row = {0};

	stack->depth = 0;
	for (unsigned steps = 0; steps < MAX_STEPS; steps++) {
		/* A signal saves the address of the interrupted instruction, not of the next one.
		 */
		uintptr_t pc = registers.values[REGISTER_PC] - !row.is_signal_frame;
		union rule rule;

		if (!registers.values[REGISTER_PC]) {
			stack->cut = false;
			return;
		}
		rule = rule_for(pc);
		if (!add_frame(stack, pc, rule))
			return;
		stack->cut = rule.step != STEP_OUTERMOST;
		if (!stack->cut || rule.step == STEP_NO_TABLE || !find_row(pc, &row) ||
		    !unwind_general_step(&registers, &row))
			return;
	}
}

void unwind(const void *frame_address, struct call_stack *stack)
{
	struct position at = cpu_first_position(frame_address);
	struct readable known = stack_bounds_from(cpu_lowest_address(frame_address));

	stack->depth = 0;
	stack->cut = true;
	for (unsigned steps = 0; steps < MAX_STEPS; steps++) {
		uintptr_t return_address = at.pc;
		union rule rule;

		if (UNLIKELY(return_address < SMALLEST_PAGE_BYTES)) {
			stack->cut = return_address != 0;
			return;
		}
		rule = rule_for(return_address - 1);
		if (UNLIKELY(!add_frame(stack, return_address - 1, rule)))
			return;
		if (UNLIKELY(rule.step > STEP_FROM_FP)) {
			stack->cut = rule.step != STEP_OUTERMOST;
			if (rule.step == STEP_UNUSUAL)
				unwind_slowly(frame_address, stack);
			return;
		}
		if (!step_out(&at, rule, &known))
			return;
	}
}

static ALWAYS_INLINE uint64_t mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15;
	return hash << 29 | hash >> 35;
}

/* A slot is never overwritten. Two hot addresses would otherwise keep evicting each other. */
static void keep_briefly(_Atomic uint64_t *slot, uintptr_t return_address, union rule rule)
{
	uint64_t brief;

	if (rule.step == STEP_FROM_FP && rule.cfa_offset == 16 && rule.fp_below == 2)
		brief = 0;
	else if (rule.step == STEP_OUTERMOST)
		brief = BRIEF_OUTERMOST;
	else if (rule.step == STEP_FROM_SP && rule.cfa_offset % 8 == 0 &&
		 rule.cfa_offset / 8U < 1U << BRIEF_FRAME_BITS &&
		 rule.fp_below <= MIN(rule.cfa_offset / 8U, BRIEF_MAX_FP_BELOW))
		brief = rule.cfa_offset / 8U << BRIEF_FP_BITS | rule.fp_below;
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

static NOINLINE enum walk step_by_rule(struct position *at, struct readable *known)
{
	uintptr_t return_address = at->pc;
	union rule rule;

	if (return_address < SMALLEST_PAGE_BYTES)
		return WALK_ENDS;
	rule = rule_for(return_address - 1);
	if (CPU_PUSHES_RETURN_ADDRESS)
		keep_briefly(&cache.brief[return_address % BRIEF_SLOTS], return_address, rule);
	if (rule.step > STEP_FROM_FP)
		return rule.step == STEP_UNUSUAL || !rule.module ? WALK_FAILS : WALK_ENDS;
	return step_out(at, rule, known) ? WALK_GOES_ON : WALK_FAILS;
}

/*
 * For a frame with a frame pointer, the next frame's address does not depend on the cached rule. So
 * the processor can follow the pointers speculatively, while it checks the rules in parallel.
 */
uint64_t unwind_fingerprint(const void *frame_address)
{
	struct position at = cpu_first_position(frame_address);
	uint64_t hash = atomic_load_explicit(&cache.salt, memory_order_relaxed);
	struct readable known = stack_bounds_from(cpu_lowest_address(frame_address));
	/* The 16 bytes that start within `room` of `low` can be read. */
	uintptr_t low = known.low, room = known.high - 16 - low;

	for (unsigned steps = MAX_STEPS; steps; steps--) {
		uintptr_t return_address = at.pc;
		uint64_t brief = atomic_load_explicit(&cache.brief[return_address % BRIEF_SLOTS],
						      memory_order_relaxed) ^
				 return_address;
		uintptr_t cfa = at.sp + 8 * (brief >> (BRIEF_SHIFT + BRIEF_FP_BITS));
		struct position slow;
		enum walk walk;

		hash = mix(hash, return_address);
		if (CPU_PUSHES_RETURN_ADDRESS && LIKELY(!brief)) {
			if (LIKELY(at.fp - low <= room)) {
				at = (struct position){at.fp + 16, *(const uintptr_t *)at.fp,
						       ((const uintptr_t *)at.fp)[1]};
				continue;
			}
		} else if (CPU_PUSHES_RETURN_ADDRESS &&
			   LIKELY(!(brief << (64 - BRIEF_SHIFT)) &&
				  !(return_address >> BRIEF_SHIFT) && cfa - 16 - low <= room)) {
			size_t fp_below = (brief >> BRIEF_SHIFT) % (1U << BRIEF_FP_BITS);

			if (cfa == at.sp)
				break;
			at = (struct position){
				cfa, fp_below ? *((const uintptr_t *)cfa - fp_below) : at.fp,
				((const uintptr_t *)cfa)[-1]};
			continue;
		}
		slow = at;
		if ((walk = step_by_rule(&slow, &known)) == WALK_FAILS)
			return 0;
		if (walk == WALK_ENDS)
			break;
		at = slow;
		assert(!CPU_PUSHES_RETURN_ADDRESS ||
		       (at.sp - 8 >= known.low && at.sp <= known.high));
		low = known.low;
		room = known.high - 16 - low;
	}
	return mix(hash, 0);
}

/* An interpreter of classic BPF. Where a jump depends on an unknown value, it takes both ways. */
#include "client/runtime/core/seccomp.h"

#include <linux/seccomp.h>

#include "client/runtime/arch/cpu.h"

/* A register holds 32 bits, or this. */
#define UNKNOWN_VALUE ((int64_t)-1)
/* A filter that needs more than this counts as fatal. */
#define MAX_STEPS 20000
#define MAX_OPEN_BRANCHES 24

struct machine {
	size_t next;
	int64_t a, x;
	int64_t memory[BPF_MEMWORDS];
};

static int64_t load_data(const struct seccomp_call *call, uint32_t offset)
{
	size_t argument = (offset - offsetof(struct seccomp_data, args)) / sizeof(uint64_t);

	if (offset == offsetof(struct seccomp_data, nr))
		return call->number;
	if (offset == offsetof(struct seccomp_data, arch))
		return CPU_AUDIT_ARCH;
	if (argument >= COUNT_OF(call->arguments) ||
	    call->arguments[argument] == SECCOMP_ANY_ARGUMENT)
		return UNKNOWN_VALUE;
	return offset % sizeof(uint64_t) ? 0 : call->arguments[argument];
}

static int64_t load(const struct machine *machine, const struct seccomp_call *call,
		    struct sock_filter step)
{
	switch (BPF_MODE(step.code)) {
	case BPF_ABS:
		return load_data(call, step.k);
	case BPF_IMM:
		return step.k;
	case BPF_MEM:
		return machine->memory[step.k % BPF_MEMWORDS];
	default:
		return UNKNOWN_VALUE;
	}
}

/* Filters mask flags. The result of any other arithmetic is taken as unknown. */
static int64_t calculate(unsigned operation, int64_t a, int64_t operand)
{
	if (operation != BPF_AND)
		return UNKNOWN_VALUE;
	if (!a || !operand)
		return 0;
	return a == UNKNOWN_VALUE || operand == UNKNOWN_VALUE ? UNKNOWN_VALUE : a & operand;
}

static bool holds(unsigned comparison, int64_t a, int64_t operand)
{
	return comparison == BPF_JEQ   ? a == operand
	       : comparison == BPF_JGT ? a > operand
	       : comparison == BPF_JGE ? a >= operand
				       : (a & operand) != 0;
}

static enum seccomp_verdict verdict_of(int64_t result)
{
	uint32_t action = (uint32_t)result & SECCOMP_RET_ACTION_FULL;

	if (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG)
		return VERDICT_ALLOWED;
	/* An errno of 0 makes a call that never ran look like a success. */
	return action == SECCOMP_RET_ERRNO && result & SECCOMP_RET_DATA ? VERDICT_FAILS
									: VERDICT_FATAL;
}

/* Runs one instruction that is neither a return nor a conditional jump. */
static void execute(struct machine *machine, const struct seccomp_call *call,
		    struct sock_filter step, int64_t operand)
{
	switch (BPF_CLASS(step.code)) {
	case BPF_LD:
		machine->a = load(machine, call, step);
		break;
	case BPF_LDX:
		machine->x = load(machine, call, step);
		break;
	case BPF_ST:
	case BPF_STX:
		machine->memory[step.k % BPF_MEMWORDS] =
			BPF_CLASS(step.code) == BPF_ST ? machine->a : machine->x;
		break;
	case BPF_ALU:
		machine->a = calculate(BPF_OP(step.code), machine->a, operand);
		break;
	case BPF_JMP:
		machine->next += step.k;
		break;
	default:
		if (BPF_MISCOP(step.code) == BPF_TAX)
			machine->x = machine->a;
		else
			machine->a = machine->x;
	}
}

enum seccomp_verdict seccomp_judge(const struct sock_fprog *filter, const struct seccomp_call *call)
{
	struct machine branches[MAX_OPEN_BRANCHES] = {{0}}, *machine = branches;
	enum seccomp_verdict worst = VERDICT_ALLOWED;

	for (unsigned steps = 0; steps < MAX_STEPS && machine->next < filter->len; steps++) {
		struct sock_filter step = filter->filter[machine->next++];
		int64_t operand = BPF_SRC(step.code) == BPF_X ? machine->x : step.k;

		if (BPF_CLASS(step.code) == BPF_RET) {
			int64_t result = BPF_RVAL(step.code) == BPF_A ? machine->a : step.k;

			worst = MAX(worst, verdict_of(result));
			if (machine == branches)
				return worst;
			machine--;
		} else if (BPF_CLASS(step.code) != BPF_JMP || BPF_OP(step.code) == BPF_JA) {
			execute(machine, call, step, operand);
		} else if (machine->a != UNKNOWN_VALUE && operand != UNKNOWN_VALUE) {
			machine->next +=
				holds(BPF_OP(step.code), machine->a, operand) ? step.jt : step.jf;
		} else if (machine + 1 < branches + MAX_OPEN_BRANCHES) {
			machine[1] = machine[0];
			machine[0].next += step.jf;
			machine[1].next += step.jt;
			machine++;
		} else {
			break;
		}
	}
	return VERDICT_FATAL;
}

#include "client/runtime/arch/registers.h"

#include <errno.h>
#include <sys/syscall.h>

#include "client/runtime/arch/cpu.h"

#define SVC_INSTRUCTION 0xd4000001
#define INSTRUCTION_BYTES 4
#define NUMBER_REGISTER 8
#define BRANCH_TYPE_BITS 0xc00ULL

/* What the kernel puts on the stack for a handler. */
struct signal_frame {
	siginfo_t info;
	ucontext_t context;
};

const struct slice registers_sigreturn_code = {(const uint8_t *)CPU_SIGRETURN_CODE, 8};
const char registers_sigreturn_module[] = "[vdso";

static bool is_system_call(pid_t thread, uintptr_t address)
{
	return (uint32_t)ptrace(PTRACE_PEEKTEXT, thread, address, NULL) == SVC_INSTRUCTION;
}

/*
 * The kernel has already stepped back to a call that it will restart. One that has failed with
 * EINTR has lost its first argument, so the program sees that failure, as it does under a debugger.
 */
bool registers_read(pid_t thread, struct thread_registers *registers)
{
	struct user_regs_struct *general = &registers->general;
	bool is_ahead, is_behind;

	if (registers_get(thread, NT_PRSTATUS, general, sizeof *general) != sizeof *general ||
	    !registers_get(thread, NT_ARM_TLS, &registers->thread_pointer,
			   sizeof registers->thread_pointer))
		return false;
	is_ahead = is_system_call(thread, general->pc);
	is_behind = is_system_call(thread, general->pc - INSTRUCTION_BYTES);
	registers->pc = general->pc;
	registers->sp = general->sp;
	registers->call = is_ahead || is_behind ? (long)general->regs[NUMBER_REGISTER] : -1;
	registers->call_arguments[0] = (long)general->regs[0];
	registers->call_arguments[1] = (long)general->regs[1];
	/* A thread that is about to make a call looks the same, so only calls that wait count. */
	switch (registers->call) {
	case SYS_read:
	case SYS_ppoll:
	case SYS_pselect6:
	case SYS_epoll_pwait:
	case SYS_epoll_pwait2:
	case SYS_futex:
	case SYS_nanosleep:
	case SYS_clock_nanosleep:
	case SYS_restart_syscall:
	case SYS_accept:
	case SYS_accept4:
	case SYS_recvfrom:
	case SYS_recvmsg:
	case SYS_wait4:
	case SYS_waitid:
	case SYS_rt_sigsuspend:
	case SYS_rt_sigtimedwait:
	case SYS_io_uring_enter:
		registers->is_asleep = is_ahead || (long)general->regs[0] == -EINTR;
		break;
	default:
		registers->is_asleep = false;
	}
	return true;
}

/* A signal frame holds only the low 128 bits of SVE's registers. The thread gets them all back. */
bool registers_read_vectors(pid_t thread, struct thread_registers *registers)
{
	struct user_fpsimd_struct *low =
		(void *)(registers->vectors + sizeof registers->vectors - sizeof *low);
	size_t room = sizeof registers->vectors - sizeof *low;

	if (!registers_get(thread, NT_PRFPREG, low, sizeof *low))
		return false;
	registers->vector_set = NT_ARM_SVE;
	if ((registers->vector_bytes = registers_get(thread, NT_ARM_SVE, registers->vectors, room)))
		return true;
	registers->vector_set = NT_PRFPREG;
	registers->vector_bytes = sizeof *low;
	memcpy(registers->vectors, low, sizeof *low);
	return true;
}

uintptr_t registers_make_frame(const struct thread_registers *registers, uintptr_t top,
			       uintptr_t sigreturn UNUSED, uint8_t frame[REGISTERS_FRAME_BYTES])
{
	const struct user_fpsimd_struct *low =
		(const void *)(registers->vectors + sizeof registers->vectors - sizeof *low);
	struct fpsimd_context vectors = {
		{FPSIMD_MAGIC, sizeof vectors}, .fpsr = low->fpsr, .fpcr = low->fpcr};
	struct signal_frame made = {.context.uc_stack = REGISTERS_SAME_SIGNAL_STACK};
	mcontext_t *machine = &made.context.uc_mcontext;

	memcpy(&made.context.uc_sigmask, &registers->blocked_signals,
	       sizeof registers->blocked_signals);
	memcpy(machine->regs, registers->general.regs, sizeof machine->regs);
	machine->sp = registers->general.sp;
	machine->pc = registers->general.pc;
	machine->pstate = registers->general.pstate;
	memcpy(vectors.vregs, low->vregs, sizeof vectors.vregs);
	memcpy(machine->__reserved, &vectors, sizeof vectors);
	memcpy(frame, &made, sizeof made);
	return top - sizeof made;
}

bool registers_begin_call(pid_t thread, const struct thread_registers *saved,
			  const struct thread_call *call)
{
	struct user_regs_struct general = saved->general;

	memcpy(general.regs, call->arguments, sizeof call->arguments);
	general.regs[REGISTER_RETURN] = call->sigreturn;
	general.pc = call->function;
	general.sp = call->frame;
	general.pstate &= ~BRANCH_TYPE_BITS;
	return registers_set(thread, NT_PRSTATUS, &general, sizeof general);
}

bool registers_put_off_return(pid_t thread, uintptr_t sigreturn)
{
	struct user_regs_struct general;

	if (!registers_get(thread, NT_PRSTATUS, &general, sizeof general))
		return false;
	general.pc = sigreturn;
	return registers_set(thread, NT_PRSTATUS, &general, sizeof general) &&
	       registers_set(thread, NT_ARM_SYSTEM_CALL, &(int){SYS_getpid}, sizeof(int));
}

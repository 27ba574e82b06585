#include "client/runtime/arch/registers.h"

#include <cpuid.h>
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/ucontext.h>

/* What an interrupted call returns inside the kernel, which then restarts it. */
enum {
	RESTART_UNLESS_HANDLER_SAYS = -512,
	RESTART_ALWAYS = -513,
	RESTART_UNLESS_HANDLED = -514,
	RESTART_WITH_TIME_LEFT = -516,
};

#define SYSCALL_BYTES 2
#define DIRECTION_FLAG 0x400ULL
/* The places in an XSAVE area of the kernel's own fields, of the header, and of what follows it. */
#define XSAVE_SOFTWARE 464
#define XSAVE_HEADER 512
#define XSAVE_COMPONENTS 576
#define XSAVE_LEAF 0xd
#define XSAVE_X87_AND_SSE 3
#define CONTEXT_HAS_XSAVE_AND_SS 7

/* mov $SYS_rt_sigreturn, %rax; syscall */
const struct slice registers_sigreturn_code = {(const uint8_t *)"\x48\xc7\xc0\x0f\0\0\0\x0f\x05",
					       9};
const char registers_sigreturn_module[] = "/libc.so";

/* Those that signal(7) lists as failing with EINTR after any stop, and that can be made again. */
static bool is_safe_to_repeat(long call)
{
	static const long calls[] = {
		SYS_epoll_wait, SYS_epoll_pwait, SYS_epoll_pwait2, SYS_rt_sigtimedwait,
		SYS_semop,	SYS_semtimedop,	 SYS_io_getevents, SYS_io_uring_enter,
		SYS_accept,	SYS_accept4,	 SYS_read,	   SYS_readv,
		SYS_recvfrom,	SYS_recvmsg,	 SYS_recvmmsg,	   SYS_write,
		SYS_writev,	SYS_sendto,	 SYS_sendmsg};

	for (size_t i = 0; i < COUNT_OF(calls); i++)
		if (calls[i] == call)
			return true;
	return false;
}

static bool will_restart(const struct user_regs_struct *general)
{
	long result = (long)general->rax;

	return (long)general->orig_rax >= 0 &&
	       (result == RESTART_WITH_TIME_LEFT ||
		(result <= RESTART_UNLESS_HANDLER_SAYS && result >= RESTART_UNLESS_HANDLED));
}

bool registers_read(pid_t thread, struct thread_registers *registers)
{
	struct user_regs_struct *general = &registers->general;

	if (registers_get(thread, NT_PRSTATUS, general, sizeof *general) != sizeof *general)
		return false;
	registers->call = (long)general->orig_rax;
	if ((long)general->rax == -EINTR && is_safe_to_repeat(registers->call)) {
		general->rax = (unsigned long)RESTART_UNLESS_HANDLED;
		registers_write_general(thread, registers);
	}
	registers->pc = general->rip;
	registers->sp = general->rsp;
	registers->thread_pointer = general->fs_base;
	registers->call_arguments[0] = (long)general->rdi;
	registers->call_arguments[1] = (long)general->rsi;
	registers->is_asleep = will_restart(general) && (long)general->rax != RESTART_ALWAYS;
	return true;
}

bool registers_read_vectors(pid_t thread, struct thread_registers *registers)
{
	registers->vector_set = NT_X86_XSTATE;
	registers->vector_bytes =
		registers_get(thread, NT_X86_XSTATE, registers->vectors, sizeof registers->vectors);
	return registers->vector_bytes >= XSAVE_COMPONENTS &&
	       registers->vector_bytes < sizeof registers->vectors;
}

/* The kernel refuses an area that is larger than the thread's own, so it ends with what is in use.
 */
static uint32_t xsave_bytes(uint64_t in_use)
{
	unsigned bytes = XSAVE_COMPONENTS, size, offset, unused;

	for (unsigned component = 2; component < 64; component++)
		if (in_use >> component & 1 &&
		    __get_cpuid_count(XSAVE_LEAF, component, &size, &offset, &unused, &unused))
			bytes = MAX(bytes, offset + size);
	return bytes;
}

static void put_xsave(uint8_t *out, const struct thread_registers *registers, uint64_t in_use,
		      uint32_t bytes)
{
	struct _fpx_sw_bytes fields = {.magic1 = FP_XSTATE_MAGIC1,
				       .extended_size = bytes + (uint32_t)FP_XSTATE_MAGIC2_SIZE,
				       .xstate_bv = in_use | XSAVE_X87_AND_SSE,
				       .xstate_size = bytes};

	memcpy(out, registers->vectors, bytes);
	memcpy(out + XSAVE_SOFTWARE, &fields, sizeof fields);
	memcpy(out + bytes, &(uint32_t){FP_XSTATE_MAGIC2}, FP_XSTATE_MAGIC2_SIZE);
}

static void put_general(greg_t *out, struct user_regs_struct in)
{
	/* rt_sigreturn restarts no call. */
	if (will_restart(&in)) {
		in.rax = in.orig_rax;
		in.rip -= SYSCALL_BYTES;
	}
	memcpy(out,
	       (const unsigned long long[]){in.r8, in.r9, in.r10, in.r11, in.r12, in.r13, in.r14,
					    in.r15, in.rdi, in.rsi, in.rbp, in.rbx, in.rdx, in.rax,
					    in.rcx, in.rsp, in.rip, in.eflags, in.cs | in.ss << 48},
	       (REG_CSGSFS + 1) * sizeof *out);
}

uintptr_t registers_make_frame(const struct thread_registers *registers, uintptr_t top,
			       uintptr_t sigreturn, uint8_t frame[REGISTERS_FRAME_BYTES])
{
	ucontext_t context = {.uc_flags = CONTEXT_HAS_XSAVE_AND_SS,
			      .uc_stack = REGISTERS_SAME_SIGNAL_STACK};
	uintptr_t area, start;
	uint64_t in_use;
	uint32_t bytes;

	memcpy(&in_use, registers->vectors + XSAVE_HEADER, sizeof in_use);
	bytes = xsave_bytes(in_use);
	area = top - roundup(bytes + FP_XSTATE_MAGIC2_SIZE, (size_t)64);
	start = area - roundup(sizeof context, (size_t)16) - sizeof sigreturn;
	put_general(context.uc_mcontext.gregs, registers->general);
	context.uc_mcontext.fpregs = (fpregset_t)area;
	memcpy(&context.uc_sigmask, &registers->blocked_signals, sizeof registers->blocked_signals);
	memcpy(mempcpy(frame, &sigreturn, sizeof sigreturn), &context, sizeof context);
	put_xsave(frame + (area - start), registers, in_use, bytes);
	return start;
}

bool registers_begin_call(pid_t thread, const struct thread_registers *saved,
			  const struct thread_call *call)
{
	struct user_regs_struct general = saved->general;

	general.rip = call->function;
	general.rsp = call->frame;
	general.rdi = call->arguments[0];
	general.rsi = call->arguments[1];
	general.rdx = call->arguments[2];
	general.rcx = call->arguments[3];
	general.rax = 0;
	general.orig_rax = -1ULL;
	general.eflags &= ~DIRECTION_FLAG;
	return registers_set(thread, NT_PRSTATUS, &general, sizeof general);
}

bool registers_put_off_return(pid_t thread, uintptr_t sigreturn)
{
	struct user_regs_struct general;

	if (!registers_get(thread, NT_PRSTATUS, &general, sizeof general))
		return false;
	general.rip = sigreturn;
	general.orig_rax = SYS_getpid;
	return registers_set(thread, NT_PRSTATUS, &general, sizeof general);
}

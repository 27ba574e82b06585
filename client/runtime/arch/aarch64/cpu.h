/* arm64. Include arch/cpu.h instead. */
#pragma once

#include <signal.h>
#include <string.h>
#include <sys/ucontext.h>

/* One binary runs on kernels with pages of 4, 16 and 64 KiB. */
#define PAGE_BYTES ((size_t)getpagesize())
#define LARGEST_PAGE_BYTES 65536
#define CPU_ADDRESS_BITS 48

#define CPU_AUDIT_ARCH AUDIT_ARCH_AARCH64
#define CPU_SYS_POLL SYS_ppoll
#define CPU_SYS_READLINK SYS_readlinkat

/* The return address is in x30, unless the function has saved it. Only a signal saves the pc. */
enum {
	REGISTER_FP = 29,
	REGISTER_RETURN = 30,
	REGISTER_SP = 31,
	REGISTER_PC = 32,
	REGISTER_COUNT
};

#define CPU_PUSHES_RETURN_ADDRESS false

/* Stores its caller's position, and returns `out`. */
HIDDEN const void *cpu_note_position(struct position *out);

/* A frame pointer does not tell where its frame ends, so walks start in the runtime's own frame. */
#define CPU_THIS_FRAME cpu_note_position(&(struct position){0})

static ALWAYS_INLINE struct position cpu_first_position(const void *frame)
{
	return *(const struct position *)frame;
}

static ALWAYS_INLINE uintptr_t cpu_lowest_address(const void *frame)
{
	return cpu_first_position(frame).sp;
}

/* Removes a signature. The instruction is XPACLRI, which older processors take for a NOP. */
static ALWAYS_INLINE uintptr_t cpu_plain_address(uintptr_t saved)
{
	register uintptr_t x30 __asm__("x30") = saved;

	__asm__("hint #7" : "+r"(x30));
	return x30;
}

/* A handler returns into the vDSO, which has no unwind table for that code. */
#define CPU_LACKS_SIGNAL_TABLES true

/* mov x8, #SYS_rt_sigreturn; svc #0 */
#define CPU_SIGRETURN_CODE "\x68\x11\x80\xd2\x01\x00\x00\xd4"

/* The 8 bytes at `pc` must be readable. */
static inline bool cpu_returns_from_signal(uintptr_t pc)
{
	return memcmp((const void *)pc, CPU_SIGRETURN_CODE, 8) == 0;
}

/* From the stack pointer. The kernel saves x0 to x30, sp and pc in the order of DWARF's numbers. */
static inline int32_t cpu_place_in_signal_frame(int number)
{
	return (int32_t)(sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs)) + 8 * number;
}

static inline bool cpu_relocation_is_address(uint64_t type)
{
	return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT || type == R_AARCH64_ABS64;
}

/*
 * The generic timer runs at anything from 24 MHz to 1 GHz, and firmware can be a little off about
 * it. Reading it or its rate raises SIGSEGV unless sandbox_allows(NEED_CLOCK).
 */
static ALWAYS_INLINE uint64_t cpu_least_ticks_in(uint64_t ns)
{
	uint64_t per_second;

	__asm__ volatile("mrs %0, cntfrq_el0" : "=r"(per_second));
	return ns * (uint32_t)per_second / 1000000000 * 7 / 8;
}

static ALWAYS_INLINE uint64_t cpu_ticks(void)
{
	uint64_t ticks;

	__asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
	return ticks;
}

static ALWAYS_INLINE void cpu_relax(void)
{
	__asm__ volatile("isb");
}

static ALWAYS_INLINE bool cpu_byte_is_set(const _Atomic uint8_t *byte)
{
	return atomic_load_explicit(byte, memory_order_relaxed);
}

/* x86-64. Include arch/cpu.h instead. */
#pragma once

#define PAGE_BYTES SMALLEST_PAGE_BYTES
#define LARGEST_PAGE_BYTES 4096
#define CPU_ADDRESS_BITS 47

/* How a seccomp filter knows this architecture, and the calls behind poll and readlink. */
#define CPU_AUDIT_ARCH AUDIT_ARCH_X86_64
#define CPU_SYS_POLL SYS_poll
#define CPU_SYS_READLINK SYS_readlink

/* DWARF's numbers. The return address counts as one more register. */
enum {
	REGISTER_FP = 6,
	REGISTER_SP = 7,
	REGISTER_RETURN = 16,
	REGISTER_PC = REGISTER_RETURN,
	REGISTER_COUNT
};

/* A call pushes the return address, so that is always the highest word of a frame. */
#define CPU_PUSHES_RETURN_ADDRESS true

/* Marks the running function's frame for cpu_first_position, until its block ends. */
#define CPU_THIS_FRAME __builtin_frame_address(0)

static ALWAYS_INLINE struct position cpu_first_position(const void *frame)
{
	const uintptr_t *saved = frame;

	return (struct position){(uintptr_t)(saved + 2), saved[0], saved[1]};
}

/* A walk from that frame reads nothing below this. */
static ALWAYS_INLINE uintptr_t cpu_lowest_address(const void *frame)
{
	return (uintptr_t)frame;
}

/* The address in a return address as it is saved. */
static ALWAYS_INLINE uintptr_t cpu_plain_address(uintptr_t saved)
{
	return saved;
}

/* glibc has unwind tables for the code that returns from a signal handler. */
#define CPU_LACKS_SIGNAL_TABLES false

static inline bool cpu_returns_from_signal(uintptr_t pc UNUSED)
{
	return false;
}

static inline int32_t cpu_place_in_signal_frame(int number UNUSED)
{
	return 0;
}

/* Whether a relocation puts a symbol's address into a word. */
static inline bool cpu_relocation_is_address(uint64_t type)
{
	return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_X86_64_64;
}

/* A time stamp counter ticks at least three times in four nanoseconds. */
static ALWAYS_INLINE uint64_t cpu_least_ticks_in(uint64_t ns)
{
	return ns * 3 / 4;
}

/* The time stamp counter. Reading it raises SIGSEGV unless sandbox_allows(NEED_CLOCK). */
static ALWAYS_INLINE uint64_t cpu_ticks(void)
{
	return __builtin_ia32_rdtsc();
}

/* For the body of a spin loop. */
static ALWAYS_INLINE void cpu_relax(void)
{
	__builtin_ia32_pause();
}

/* A relaxed atomic load and a test in one instruction. Compilers make two of them. */
static ALWAYS_INLINE bool cpu_byte_is_set(const _Atomic uint8_t *byte)
{
	bool is_set;

	__asm__ volatile("cmpb $0, %1" : "=@ccne"(is_set) : "m"(*(const uint8_t *)byte));
	return is_set;
}

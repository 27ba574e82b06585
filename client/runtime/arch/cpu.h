/* What the runtime needs of x86-64 in particular. */
#pragma once

#include <linux/audit.h>

#include "client/runtime/arch/attributes.h"

/* How a seccomp filter knows this architecture. */
#define CPU_AUDIT_ARCH AUDIT_ARCH_X86_64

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

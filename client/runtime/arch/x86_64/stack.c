#include "client/runtime/arch/stack.h"

__attribute__((naked, noinline)) void
call_on_stack(void *argument UNUSED, void (*function)(void *argument) UNUSED, void *top UNUSED)
{
	__asm__("push %rbp\n"
		".cfi_def_cfa_offset 16\n"
		".cfi_offset %rbp, -16\n"
		"mov %rsp, %rbp\n"
		".cfi_def_cfa_register %rbp\n"
		"mov %rdx, %rsp\n"
		"call *%rsi\n"
		"leave\n"
		".cfi_def_cfa %rsp, 8\n"
		"ret");
}

long raw_system_call(long number, long a, long b, long c, long d, long e, long f)
{
	register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	return number;
}

#include "client/runtime/arch/stack.h"

/* GCC has no naked functions here. */
__asm__(".text\n"
	".balign 4\n"
	".globl call_on_stack, cpu_note_position\n"
	".hidden call_on_stack, cpu_note_position\n"
	".type call_on_stack, %function\n"
	"call_on_stack:\n"
	".cfi_startproc\n"
	"stp x29, x30, [sp, #-16]!\n"
	".cfi_def_cfa_offset 16\n"
	".cfi_offset x29, -16\n"
	".cfi_offset x30, -8\n"
	"mov x29, sp\n"
	".cfi_def_cfa_register x29\n"
	"mov sp, x2\n"
	"blr x1\n"
	"mov sp, x29\n"
	"ldp x29, x30, [sp], #16\n"
	".cfi_def_cfa sp, 0\n"
	".cfi_restore x29\n"
	".cfi_restore x30\n"
	"ret\n"
	".cfi_endproc\n"
	".size call_on_stack, . - call_on_stack\n"
	".type cpu_note_position, %function\n"
	"cpu_note_position:\n"
	".cfi_startproc\n"
	"mov x1, sp\n"
	"stp x1, x29, [x0]\n"
	"str x30, [x0, #16]\n"
	"ret\n"
	".cfi_endproc\n"
	".size cpu_note_position, . - cpu_note_position\n");

long raw_system_call(long number, long a, long b, long c, long d, long e, long f)
{
	register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b,
			 x2 __asm__("x2") = c, x3 __asm__("x3") = d, x4 __asm__("x4") = e,
			 x5 __asm__("x5") = f;

	__asm__ volatile("svc #0"
			 : "+r"(x0)
			 : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
			 : "memory");
	return x0;
}

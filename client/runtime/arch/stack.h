/* Calls on another stack, and the system call instruction. */
#pragma once

#include "client/runtime/arch/attributes.h"

/* Calls function(argument) on the stack that ends at `top`, which is aligned to 16 bytes. */
HIDDEN void call_on_stack(void *argument, void (*function)(void *argument), void *top);

/* Returns a negative errno for a failure. */
HIDDEN long raw_system_call(long number, long a, long b, long c, long d, long e, long f);

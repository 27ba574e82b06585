/* libc's own functions behind those that a file interposes. */
#pragma once

#include <dlfcn.h>

/*
 * Defines `next`, and a function that fills it. The start-up calls that: dlsym is not safe in a
 * signal handler or after vfork. LIST is an X macro whose first argument is a name.
 */
#define DEFINE_NEXT(resolve, LIST)     \
	static struct {                \
		LIST(NEXT_MEMBER)      \
	} next;                        \
	static void resolve_next(void) \
	{                              \
		LIST(NEXT_LOOK_UP)     \
	}                              \
	void resolve(void)             \
	{                              \
		resolve_next();        \
	}
#define NEXT_MEMBER(name, ...) __typeof__(name) *name;
#define NEXT_LOOK_UP(name, ...) next.name = dlsym(RTLD_NEXT, #name);

/* Another library's constructor may get here before ours has run. */
#define NEXT(name) (next.name ? next.name : (resolve_next(), next.name))

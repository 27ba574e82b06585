#include <dlfcn.h>
#include <gnu/libc-version.h>

#include "client/runtime/interpose/libc/interpose.h"

void __memprof_init(void);

/* The runtime finds this library by this symbol, and leaves its frames out of stacks. */
EXPORT extern const char __memprofd_libc_marker;
const char __memprofd_libc_marker;

struct libc_functions libc;

COLD void libc_resolve(void)
{
	KEEP_ERRNO;
	/* If this library comes after libc there is no next definition, but the first one is
	 * libc's. */
	void *scope = dlsym(RTLD_NEXT, "memmove") ? RTLD_NEXT : RTLD_DEFAULT;

#define X(name) libc.name = dlsym(scope, #name);
	PASSED_ON(X)
#undef X
	/* A lookup that fails allocates, which would show in the profile. */
	libc.__isoc23_strtol = strverscmp(gnu_get_libc_version(), "2.38") >= 0
				       ? dlsym(scope, "__isoc23_strtol")
				       : (void *)libc.strtol;
}

__attribute__((constructor)) static void start_first(void)
{
	libc_resolve();
	__memprof_init();
}

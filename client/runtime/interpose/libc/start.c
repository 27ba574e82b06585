#include <dlfcn.h>

#include "client/runtime/interpose/libc/interpose.h"

void __memprof_init(void);

/* By this the runtime knows our frames, to leave them out of stacks. */
EXPORT extern const char __memprofd_libc_marker;
const char __memprofd_libc_marker;

struct libc_functions libc;

COLD void libc_resolve(void)
{
	KEEP_ERRNO;
	/* Behind libc there is no next one, and the first is libc's. */
	void *scope = dlsym(RTLD_NEXT, "memmove") ? RTLD_NEXT : RTLD_DEFAULT;

#define X(name) libc.name = dlsym(scope, #name);
	PASSED_ON(X)
#undef X
}

__attribute__((constructor)) static void start_first(void)
{
	libc_resolve();
	__memprof_init();
}

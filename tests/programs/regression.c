/* Two releases of one program. With -DNEXT, its code moves and `render` takes larger buffers. */
#include <stdlib.h>

#ifdef NEXT
#define BUFFER_SIZE 4000
#else
#define BUFFER_SIZE 1000
#endif

static void *volatile kept;

#define ALLOCATES(name, size)                            \
	__attribute__((noinline)) static void name(void) \
	{                                                \
		kept = malloc(size);                     \
		free(kept);                              \
	}

#ifdef NEXT
ALLOCATES(audit, 10)
#else
ALLOCATES(old_log, 30)
#endif
ALLOCATES(parse, 50000)
ALLOCATES(render, BUFFER_SIZE)

int main(void)
{
	for (int i = 0; i < 100; i++) {
#ifdef NEXT
		audit();
#else
		old_log();
#endif
		parse();
		render();
	}
	return 0;
}

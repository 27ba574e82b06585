// A plug-in for loading.c. Macros choose what it does besides.
#include <new>
#include <pthread.h>

#include "scenario.h"

#ifdef WITH_MIMALLOC
#include <mimalloc.h>
#endif

#ifdef OWN_OPERATORS
void *operator new(size_t size)
{
	return (char *)malloc(size + 16) + 16;
}

inline __attribute__((always_inline)) void operator delete(void *block) noexcept
{
	free((char *)block - 16);
}
#endif

extern "C" {
void consume(void *block)
{
	free(realloc(block, 4100));
}

SITE void *produce()
{
	return used(malloc(3000));
}

#ifdef BUILT_IN
void *BUILT_IN(size_t size)
{
	return nullptr;
}
#endif

SITE void work()
{
	operator delete(used(operator new(2000)));
#ifdef WITH_MIMALLOC
	operator delete(used(mi_malloc(2000)));
	mi_free(used(operator new(2000)));
#endif
}

// The loader's lock is held while this waits for a thread that allocates.
__attribute__((constructor)) static void when_loaded()
{
	pthread_t thread;

	pthread_create(
		&thread, nullptr, [](void *) { return reallocarray(nullptr, 4, 8); }, nullptr);
	pthread_join(thread, nullptr);
}
}

/* The least that instrumented code needs to run: counters that nobody reads. */
#include <string.h>
#include <sys/mman.h>

void *__memprof_shadow_memory_dynamic_address;

void __memprof_init(void)
{
	if (!__memprof_shadow_memory_dynamic_address)
		__memprof_shadow_memory_dynamic_address =
			mmap(NULL, (size_t)1 << 44, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

void __memprof_version_mismatch_check_v1(void)
{
}

void *__memprof_memcpy(void *to, const void *from, size_t size)
{
	return memcpy(to, from, size);
}

void *__memprof_memmove(void *to, const void *from, size_t size)
{
	return memmove(to, from, size);
}

void *__memprof_memset(void *start, int byte, size_t size)
{
	return memset(start, byte, size);
}

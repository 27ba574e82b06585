// A C++ library for a C program to load.
#include <new>

#include "scenario.h"

extern "C" {
__attribute__((visibility("hidden"))) SITE void make_marked()
{
	char *block = (char *)used(new char[4000]);

	*(volatile char *)block = 1;
	delete[] block;
}

__attribute__((constructor)) static void when_loaded()
{
	make_marked();
}

void work()
{
	make_marked();
	try {
		used(operator new(opaque(1UL << 62)));
		REQUIRE(false);
	} catch (const std::bad_alloc &) {
		puts("caught in the plug-in");
	}
}
}

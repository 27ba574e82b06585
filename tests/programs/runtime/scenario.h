/* A test program is a set of scenarios, of which its first argument names one. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define UNUSED __attribute__((unused))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* A function that shows as a frame of its own. */
#define SITE __attribute__((noinline))

#define REQUIRE(condition)                                                                 \
	do {                                                                               \
		if (!(condition)) {                                                        \
			dprintf(2, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition); \
			_exit(70);                                                         \
		}                                                                          \
	} while (0)

/* Keeps the compiler from knowing anything of a pointer or a size, and so from dropping calls. */
static inline __attribute__((always_inline)) void *used(void *block)
{
	__asm__ volatile("" : "+r"(block) : : "memory");
	return block;
}

static inline __attribute__((always_inline)) size_t opaque(size_t size)
{
	__asm__ volatile("" : "+r"(size));
	return size;
}

/* Tells the test how far the program is, and waits for a byte or the end of its input. */
static inline void reach(const char *stage)
{
	char byte;

	dprintf(1, "%s\n", stage);
	REQUIRE(read(0, &byte, 1) >= 0);
}

struct scenario {
	const char *name;
	void (*run)(void);
};

/* Those after the scenario's name. */
static char **arguments UNUSED;

#define SCENARIO(name)      \
	{                   \
#name, name \
	}

#define MAIN_OF(...)                                                      \
	int main(int count, char **given)                                 \
	{                                                                 \
		static const struct scenario all[] = {__VA_ARGS__};       \
		arguments = given + 2;                                    \
		for (size_t i = 0; count > 1 && i < COUNT_OF(all); i++) { \
			if (strcmp(given[1], all[i].name) == 0) {         \
				all[i].run();                             \
				return 0;                                 \
			}                                                 \
		}                                                         \
		return 64;                                                \
	}

// Uses each way of ways.h at a site of its own, named by_WAY.
#include <dlfcn.h>

#include "scenario.h"
#include "ways.h"

#define LONGEST_TEXT 100000

// A string of `size` bytes with its end, followed by zeros.
UNUSED static const char *text_of(size_t size)
{
	alignas(2) static char text[LONGEST_TEXT + 4];

	if (!text[0])
		memset(text, 'x', LONGEST_TEXT);
	return text + LONGEST_TEXT + 1 - size;
}

#define ALLOCATE(name, allocate, release)                            \
	extern "C" SITE void *by_##name(void *p UNUSED, size_t size) \
	{                                                            \
		return used((void *)(allocate));                     \
	}
#define RESIZE(name, resize) ALLOCATE(name, resize, )
#define IN_PLACE RESIZE
WAYS
#undef ALLOCATE
#undef RESIZE
#undef IN_PLACE

	static constexpr struct way {
	const char *name;
	void *(*take)(void *p, size_t size);
	void (*give)(void *p, size_t size); // NULL for a way to resize
	bool in_place;
} ways[] = {
#define ALLOCATE(name, allocate, release) \
	{#name, by_##name, [](void *p, size_t size UNUSED) { release; }},
#define RESIZE(name, resize) {#name, by_##name},
#define IN_PLACE(name, resize) {#name, by_##name, nullptr, true},
	WAYS};

extern "C" SITE void *make_first(size_t size)
{
	return used(calloc(1, size));
}

// 600 blocks of 8 to 320 bytes by each way, of which the last 20 stay. Each is touched four times.
static void mix()
{
	for (const way &way : ways) {
		volatile unsigned char *blocks[20] = {};
		size_t sizes[20];

		for (size_t i = 0; i < 600; i++) {
			size_t slot = i % 20, size = 8 + i * 7 % 40 * 8;
			void *p = (void *)blocks[slot];

			if (p)
				REQUIRE(blocks[slot][0] == slot &&
					blocks[slot][sizes[slot] - 1] == slot);
			if (p && way.give && i % 3)
				way.give(p, sizes[slot]);
			else if (way.give || way.in_place)
				free(p);
			if (!way.give && (!p || way.in_place))
				p = make_first(size);
			REQUIRE(p = way.take(p, sizes[slot] = size));
			REQUIRE(malloc_usable_size(p) >= size);
			blocks[slot] = (unsigned char *)p;
			blocks[slot][0] = slot;
			blocks[slot][size - 1] = slot;
		}
		printf("%s %s\n", way.name, way.give ? "allocates" : "resizes");
	}
}

// The arguments are pairs of a size and a count. Each pair is one frame deeper than the last.
extern "C" SITE void repeat_from(char **pair)
{
	if (!*pair)
		return;
	for (const way &way : ways) {
		size_t size = strtol(pair[0], nullptr, 10);
		void *p = way.give ? nullptr : make_first(size);

		for (long left = strtol(pair[1], nullptr, 10); left; left--) {
			REQUIRE(p = way.take(p, size));
			if (way.give)
				way.give(p, size);
		}
		if (!way.give)
			free(p);
	}
	repeat_from(pair + 2);
	used(pair);
}

static void repeat()
{
	repeat_from(arguments);
	for (const way &way : ways)
		puts(way.name);
}

// Prints the module in which dlsym finds each of the arguments.
static void find()
{
	for (char **name = arguments; *name; name++) {
		void *function = dlsym(RTLD_DEFAULT, *name);
		Dl_info info;

		printf("%s %s\n", *name,
		       function && dladdr(function, &info) ? basename(info.dli_fname) : "none");
	}
}

MAIN_OF(SCENARIO(mix), SCENARIO(repeat), SCENARIO(find))

/* Whatever a reader of dumps accepts, the daemon must accept from the importer. */
#pragma once

#include <stdlib.h>

#include "proto/formats/heap_dump.h"
#include "proto/wire/wire_dump.h"

static void check_tally(const struct tally *tally)
{
	if (tally->count < 0 || tally->bytes < 0 || tally->samples > tally->count ||
	    (tally->bytes && !tally->count) || !(tally->count_variance >= 0) ||
	    !(tally->bytes_variance >= 0 && tally->bytes_variance <= 1e100))
		abort();
}

static void check_names(const struct heap_dump *dump, const struct dump_location *location)
{
	struct wire_names names = {1, LOCATION_IS_NAMED, {.count = location->frame_count}};
	struct wire_message message;
	struct buf out = {0};
	struct cursor in;

	for (size_t i = 0; i < location->frame_count; i++)
		names.symbols.frames[i] =
			BUF_ITEMS(&dump->frames, struct frame)[location->first_frame + i];
	wire_put_names(&out, &names);
	in = cursor_over((struct slice){out.data, out.size});
	if (wire_next_message(&in, &message) != 1 || wire_get_names(message.payload, &names))
		abort();
	buf_free(&out);
}

static void check_dump(const struct heap_dump *dump)
{
	TABLE_FOREACH (struct dump_location, location, &dump->locations) {
		if (location->mapping > BUF_COUNT(&dump->mappings, struct dump_mapping))
			abort();
		if (location->frame_count)
			check_names(dump, location);
	}
	TABLE_FOREACH (struct dump_stack, stack, &dump->stacks) {
		check_tally(&stack->allocated);
		check_tally(&stack->live);
		for (size_t i = 0; i < stack->depth; i++)
			if (i >= WIRE_MAX_DEPTH ||
			    BUF_ITEMS(&dump->stack_locations, uint32_t)[stack->first + i] >=
				    dump->locations.count)
				abort();
	}
}

static void read_and_check(bool (*is_in)(struct slice), dump_reader *read, struct slice bytes)
{
	struct heap_dump dump = heap_dump_new();
	struct problem problem;

	if (is_in(bytes) && read(&dump, bytes, &problem) == 0)
		check_dump(&dump);
	heap_dump_free(&dump);
}

#include "proto/formats/heap_dump.h"

#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "proto/base/spans.h"
#include "proto/base/text.h"

#define MAX_STACKS 1000000
#define MAX_MAPPINGS 65536
/* A small file can refer to a long name any number of times. */
#define MAX_NAME_BYTES ((size_t)64 << 20)

struct heap_dump heap_dump_new(void)
{
	return (struct heap_dump){.traits = DUMP_IS_DUMP,
				  .time_ms = UNKNOWN,
				  .since_ms = UNKNOWN,
				  .locations = TABLE_OF(struct dump_location),
				  .stacks = TABLE_OF(struct dump_stack)};
}

void heap_dump_free(struct heap_dump *dump)
{
	for (size_t i = 0; i < BUF_COUNT(&dump->texts, char *); i++)
		free(BUF_ITEMS(&dump->texts, char *)[i]);
	buf_free(&dump->texts);
	buf_free(&dump->mappings);
	table_free(&dump->locations);
	table_free(&dump->stacks);
	buf_free(&dump->stack_locations);
	buf_free(&dump->frames);
}

const char *heap_dump_text(struct heap_dump *dump, struct slice bytes)
{
	size_t size = DUMP_MAX_TEXT;
	char *text;

	if (!bytes.size)
		return "";
	bytes.size = MIN(bytes.size, DUMP_MAX_TEXT);
	if (!(text = text_valid(bytes)) || !buf_push(&dump->texts, &text, sizeof text)) {
		free(text);
		dump->failed = true;
		return "";
	}
	/* Spelling out invalid bytes may have made it longer. Cut it between two characters. */
	if (strlen(text) > size) {
		while (((uint8_t)text[size] & 0xc0) == 0x80)
			size--;
		text[size] = '\0';
	}
	return text;
}

static uint64_t hash_text(struct heap_dump *dump, const char *text, uint64_t seed)
{
	size_t size = text ? strlen(text) : 0;

	dump->name_bytes += size;
	return hash64(size ? text : "", size, seed);
}

uint32_t heap_dump_location(struct heap_dump *dump, size_t mapping, uint64_t address,
			    const struct frame *frames, size_t count)
{
	uint64_t key = hash64(&address, sizeof address, 0);
	struct dump_location *location;
	bool added;

	if (dump->name_bytes > MAX_NAME_BYTES)
		return 0;
	/* Some producers give addresses relative to their modules. */
	if (mapping) {
		const struct build_id *id =
			&BUF_ITEMS(&dump->mappings, struct dump_mapping)[mapping - 1].build_id;

		key = id->size ? hash64(id->bytes, id->size, key) : key;
	}
	for (const struct frame *frame = frames; count && frame < frames + count; frame++) {
		key = hash_text(dump, frame->function, key);
		key = hash_text(dump, frame->linkage_name, key);
		key = hash_text(dump, frame->file, key + (uint64_t)frame->line);
	}
	if (!(location = table_insert(&dump->locations, &key, &added))) {
		dump->failed = true;
		return 0;
	}
	if (added) {
		*location = (struct dump_location){key, address, mapping,
						   BUF_COUNT(&dump->frames, struct frame), count};
		buf_put(&dump->frames, frames, count * sizeof *frames);
	}
	return (uint32_t)table_index(&dump->locations, location);
}

static size_t depth_so_far(const struct heap_dump *dump)
{
	return BUF_COUNT(&dump->stack_locations, uint32_t) - dump->stack_start;
}

/* One location more than a stack can have is kept, to show that it is cut. */
void heap_dump_push(struct heap_dump *dump, uint32_t location)
{
	if (location >= dump->locations.count || depth_so_far(dump) > WIRE_MAX_DEPTH)
		return;
	dump->stack_key =
		hash64(table_at(&dump->locations, location), sizeof(uint64_t), dump->stack_key);
	buf_put(&dump->stack_locations, &location, sizeof location);
}

void heap_dump_end_stack(struct heap_dump *dump, struct tally allocated, struct tally live)
{
	struct dump_stack *stack = NULL;
	size_t depth = depth_so_far(dump);
	bool added = false;

	if ((allocated.count || live.count) && dump->stacks.count <= MAX_STACKS)
		dump->failed |= !(stack = table_insert(&dump->stacks, &dump->stack_key, &added));
	if (stack && added) {
		*stack = (struct dump_stack){stack->key, dump->stack_start,
					     MIN(depth, WIRE_MAX_DEPTH),
					     .cut = depth > WIRE_MAX_DEPTH};
		dump->stack_start += stack->depth;
	}
	if (stack) {
		tally_add(&stack->allocated, &allocated);
		tally_add(&stack->live, &live);
	}
	dump->stack_locations.size = dump->stack_start * sizeof(uint32_t);
	dump->stack_key = 0;
}

static void place_locations(struct heap_dump *dump)
{
	const struct dump_mapping *mappings = BUF_ITEMS(&dump->mappings, struct dump_mapping);
	struct buf spans = {0};

	for (size_t i = 0; i < BUF_COUNT(&dump->mappings, struct dump_mapping); i++)
		if (mappings[i].start)
			spans_add(&spans, mappings[i].start, mappings[i].end, i + 1, 0);
	spans_sort(&spans);
	TABLE_FOREACH (struct dump_location, location, &dump->locations) {
		const struct span *span =
			location->mapping ? NULL : spans_find(&spans, location->address);

		if (span)
			location->mapping = span->value;
	}
	dump->failed |= spans.failed;
	buf_free(&spans);
}

int heap_dump_finish(struct heap_dump *dump, struct problem *problem)
{
	place_locations(dump);
	if (dump->failed || dump->mappings.failed || dump->frames.failed ||
	    dump->stack_locations.failed)
		return problem_set(problem, -ENOMEM, "out of memory");
	if (dump->stacks.count > MAX_STACKS)
		return problem_set(problem, -EFBIG, "it has more than 1,000,000 stacks");
	if (BUF_COUNT(&dump->mappings, struct dump_mapping) > MAX_MAPPINGS)
		return problem_set(problem, -EFBIG, "it has more than 65,536 mappings");
	if (dump->name_bytes > MAX_NAME_BYTES)
		return problem_set(problem, -EFBIG, "its frames have more than 64 MiB of names");
	return 0;
}

/* expm1 would be more precise, but jeprof and pprof use exp, and would then differ by a byte. */
double heap_dump_weight(double size, int64_t sample_bytes)
{
	if (sample_bytes <= 1 || size < 1)
		return 1;
	return 1 / fmax(1 - exp(-size / (double)sample_bytes), DBL_EPSILON);
}

static int64_t whole(double value)
{
	return value < 0x1p63 ? (int64_t)value : INT64_MAX;
}

struct tally heap_dump_tally(double count, double bytes, double weight)
{
	struct tally tally = {.count = whole(count), .bytes = whole(bytes)};
	double size;

	if (!tally.count)
		return (struct tally){0};
	size = (double)tally.bytes / (double)tally.count;
	tally.samples = MIN(MAX(whole(count / weight + 0.5), 1), tally.count);
	/* Rows with whole variances take far less room in the database. */
	tally.count_variance = ceil((double)tally.count * (weight - 1));
	tally.bytes_variance = ceil((double)tally.count * (weight - 1) * size * size);
	return tally;
}

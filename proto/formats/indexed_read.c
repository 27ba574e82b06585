#include <errno.h>

#include "proto/formats/indexed.h"

#define WORD sizeof(uint64_t)
#define MEMPROF_OFFSET_AT 40
#define FRAME_SIZE 17
#define MAX_DEPTH 16384
#define HISTOGRAM_SIZE_TAG 26
#define HISTOGRAM_TAG 27

/* A frame or a stack of version 2. */
struct keyed {
	uint64_t key;
	struct slice data;
};

struct reading {
	struct slice file;
	uint64_t version;
	struct slice schema;
	struct slice frame_array, stack_array; /* versions 3 and 4 */
	struct table frames, stacks;	       /* version 2 */
	struct buf stack;		       /* struct heap_frame */
	indexed_visitor *visit;
	void *argument;
};

typedef bool item_function(struct reading *reading, uint64_t key, struct slice data);

/*
 * The buckets are read one after another, not through their offsets, so a damaged offset cannot
 * cause a loop.
 */
static bool walk_table(struct reading *reading, struct cursor in, uint64_t directory,
		       bool has_key_sizes, item_function *handle)
{
	struct cursor counts = cursor_at(reading->file, directory);
	uint64_t left;

	cursor_take(&counts, WORD);
	for (left = cursor_fixed(&counts, WORD); left && !in.failed;) {
		for (uint64_t items = cursor_fixed(&in, 2); items && left; items--, left--) {
			uint64_t size, key;
			struct slice data;

			cursor_take(&in, has_key_sizes ? 2 * WORD : WORD);
			size = cursor_fixed(&in, WORD);
			key = cursor_fixed(&in, WORD);
			data = cursor_take(&in, size);
			if (in.failed || !handle(reading, key, data))
				return false;
		}
	}
	return !in.failed && !counts.failed;
}

static bool keep(struct table *table, uint64_t key, struct slice data)
{
	struct keyed *keyed = table_insert(table, &key, NULL);

	if (keyed)
		keyed->data = data;
	return keyed;
}

static bool keep_frame(struct reading *reading, uint64_t key, struct slice data)
{
	return keep(&reading->frames, key, data);
}

static bool keep_stack(struct reading *reading, uint64_t key, struct slice data)
{
	return keep(&reading->stacks, key, data);
}

static bool add_frame(struct reading *reading, struct cursor in)
{
	struct heap_frame frame = {0};

	cursor_copy(&in, &frame.place, sizeof frame.place);
	frame.inlined = cursor_fixed(&in, 1);
	return !in.failed && BUF_COUNT(&reading->stack, struct heap_frame) < MAX_DEPTH &&
	       buf_push(&reading->stack, &frame, sizeof frame);
}

static bool read_keyed_stack(struct reading *reading, uint64_t id)
{
	const struct keyed *stack = table_find(&reading->stacks, &id);
	struct cursor in = cursor_over(stack ? stack->data : (struct slice){0});

	while (in.left) {
		const struct keyed *frame =
			table_find(&reading->frames, &(uint64_t){cursor_fixed(&in, WORD)});

		if (!frame || !add_frame(reading, cursor_over(frame->data)))
			return false;
	}
	return !in.failed;
}

static bool read_array_stack(struct reading *reading, uint64_t id)
{
	struct cursor in = cursor_at(reading->stack_array, id * sizeof(uint32_t));

	for (uint64_t depth = cursor_fixed(&in, sizeof(uint32_t)); depth; depth--) {
		int64_t word = (int32_t)cursor_fixed(&in, sizeof(uint32_t));

		/* A negative word jumps forward, to outer frames that several stacks share. */
		if (word < 0) {
			cursor_take(&in, (uint64_t)(-word - 1) * sizeof(uint32_t));
			word = (int64_t)cursor_fixed(&in, sizeof(uint32_t));
		}
		if (in.failed || !add_frame(reading, cursor_at(reading->frame_array,
							       (uint64_t)word * FRAME_SIZE)))
			return false;
	}
	return true;
}

static struct mib read_mib(const struct reading *reading, struct cursor *in)
{
	struct cursor tags = cursor_over(reading->schema);
	struct mib mib = {0};

	for (size_t i = 0; i < MIB_FIELD_COUNT; i++)
		mib.field[i] = UNKNOWN;
	while (tags.left) {
		uint64_t tag = cursor_fixed(&tags, WORD);

		if (tag == HISTOGRAM_SIZE_TAG || tag == HISTOGRAM_TAG)
			cursor_take(in, tag == HISTOGRAM_TAG ? WORD : sizeof(uint32_t));
		else if (tag && tag <= MIB_FIELD_COUNT)
			mib.field[tag - 1] =
				saturate(cursor_fixed(in, mib_fields[tag - 1].llvm_bits / 8));
		else
			cursor_fail(in);
	}
	return mib;
}

static bool read_record(struct reading *reading, uint64_t function, struct slice data)
{
	struct cursor in = cursor_over(data);

	for (uint64_t count = cursor_fixed(&in, WORD); count; count--) {
		uint64_t id = cursor_fixed(&in, reading->version == 2 ? WORD : sizeof(uint32_t));
		struct mib mib = read_mib(reading, &in);
		const struct heap_frame *frames;

		buf_truncate(&reading->stack, 0);
		if (in.failed ||
		    !(reading->version == 2 ? read_keyed_stack : read_array_stack)(reading, id) ||
		    !reading->stack.size)
			return false;
		/*
		 * An inlined allocation is listed under each enclosing function. Visit it only
		 * once.
		 */
		frames = BUF_ITEMS(&reading->stack, struct heap_frame);
		if (frames[0].place.function == function)
			reading->visit(reading->argument, frames,
				       BUF_COUNT(&reading->stack, struct heap_frame), &mib);
	}
	return !in.failed;
}

static void read_schema(struct reading *reading, struct cursor *in)
{
	uint64_t count = cursor_fixed(in, WORD);

	reading->schema = cursor_take(in, count <= HISTOGRAM_TAG ? count * WORD : UINT64_MAX);
}

static bool read_version_2(struct reading *reading, struct cursor in)
{
	struct {
		uint64_t record_table, frames, frame_table, stacks, stack_table;
	} at;

	cursor_copy(&in, &at, sizeof at);
	read_schema(reading, &in);
	return walk_table(reading, cursor_at(reading->file, at.frames), at.frame_table, true,
			  keep_frame) &&
	       walk_table(reading, cursor_at(reading->file, at.stacks), at.stack_table, false,
			  keep_stack) &&
	       walk_table(reading, in, at.record_table, true, read_record);
}

static bool read_version_3_or_4(struct reading *reading, struct cursor in)
{
	struct cursor stacks;
	struct {
		uint64_t stacks, records, record_table;
	} at;

	cursor_copy(&in, &at, sizeof at);
	if (reading->version == 4) {
		cursor_take(&in, WORD);
		cursor_take(&in, cursor_fixed(&in, sizeof(uint32_t)) * WORD);
	}
	read_schema(reading, &in);
	stacks = cursor_at(reading->file, at.stacks);
	reading->frame_array = (struct slice){in.at, in.left};
	reading->stack_array = (struct slice){stacks.at, stacks.left};
	return !in.failed && walk_table(reading, cursor_at(reading->file, at.records),
					at.record_table, true, read_record);
}

int indexed_read(struct slice bytes, indexed_visitor *visit, void *argument,
		 struct problem *problem)
{
	struct reading reading = {bytes, .frames = TABLE_OF(struct keyed),
				  .stacks = TABLE_OF(struct keyed), .visit = visit,
				  .argument = argument};
	struct cursor in = cursor_over(bytes);
	bool is_whole;

	if (cursor_fixed(&in, WORD) != INDEXED_MAGIC)
		return problem_set(problem, -EINVAL, "it is not an indexed profile");
	if (!(cursor_fixed(&in, WORD) & INDEXED_HAS_MEMPROF) && !in.failed)
		return problem_set(problem, -EINVAL, "it has no memory profile in it");
	in = cursor_at(bytes, MEMPROF_OFFSET_AT);
	in = cursor_at(bytes, in.left < WORD ? UINT64_MAX : cursor_fixed(&in, WORD));
	reading.version = cursor_fixed(&in, WORD);
	if (!in.failed && (reading.version < 2 || reading.version > 4))
		return problem_set(problem, -ENOTSUP,
				   "its MemProf data is not of version 2, 3 or 4");
	is_whole = !in.failed &&
		   (reading.version == 2 ? read_version_2 : read_version_3_or_4)(&reading, in);
	table_free(&reading.frames);
	table_free(&reading.stacks);
	buf_free(&reading.stack);
	return is_whole ? 0 : problem_set(problem, -EINVAL, "it is truncated or damaged");
}

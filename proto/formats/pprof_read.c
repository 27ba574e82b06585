/* Reads a heap profile in pprof's format. Its producer has already undone the sampling. */
#include <errno.h>
#include <stdlib.h>

#include "pprof.pb-c.h"
#include "proto/base/text.h"
#include "proto/formats/heap_dump.h"

#define NANOSECONDS_PER_MS 1000000
/* Real files decode to less than 20 times their size. Empty messages would take far more. */
#define MAX_GROWTH 40
#define MAX_DECODED_BYTES ((size_t)1 << 30)
/* The tags of the fields that a profile can start with. */
#define FIRST_BYTES "\x0a\x12\x1a\x22\x2a\x32\x38\x40\x48\x50\x5a\x60\x68\x6a\x70\x78"
#define NO_COLUMN SIZE_MAX

/* Where a sample has the two figures of a tally. */
struct columns {
	size_t count, bytes;
};

struct numbered {
	uint64_t key;
	size_t index;
};

struct reader {
	struct heap_dump *dump;
	Pprof__Profile *profile;
	struct buf strings; /* const char * */
	struct table mappings, functions, locations;
	struct buf frames; /* struct frame: one for each function */
	struct columns allocated, live;
	bool is_damaged;
};

bool pprof_is_in(struct slice bytes)
{
	/* Every profile has the empty string in its table. */
	return bytes.size && bytes.data[0] && strchr(FIRST_BYTES, bytes.data[0]) &&
	       memmem(bytes.data, bytes.size, "\x32", 2);
}

static void *allocate_within(void *argument, size_t size)
{
	size_t *room = argument;

	*room -= MIN(*room, size + sizeof(max_align_t));
	return *room ? malloc(size) : NULL;
}

static void release(void *room UNUSED, void *block)
{
	free(block);
}

static const char *string_at(struct reader *reader, uint64_t index)
{
	if (index < BUF_COUNT(&reader->strings, const char *))
		return BUF_ITEMS(&reader->strings, const char *)[index];
	reader->is_damaged = true;
	return "";
}

static void number(struct reader *reader, struct table *table, uint64_t id, size_t index)
{
	bool added = true;
	struct numbered *entry = table_insert(table, &id, &added);

	reader->dump->failed |= !entry;
	reader->is_damaged |= !id || (entry && !added);
	if (entry)
		entry->index = index;
}

static const struct numbered *look_up(struct reader *reader, const struct table *table, uint64_t id)
{
	const struct numbered *entry = table_find(table, &id);

	reader->is_damaged |= !entry;
	return entry;
}

static size_t column_of(struct reader *reader, const char *prefix, const char *name,
			const char *unit)
{
	for (size_t i = 0; i < reader->profile->n_types; i++) {
		const char *type = string_at(reader, reader->profile->types[i]->name);

		if (strncmp(type, prefix, strlen(prefix)) == 0 &&
		    strcmp(type + strlen(prefix), name) == 0 &&
		    strcmp(string_at(reader, reader->profile->types[i]->unit), unit) == 0)
			return i;
	}
	return NO_COLUMN;
}

static struct columns columns_of(struct reader *reader, const char *prefix)
{
	return (struct columns){column_of(reader, prefix, "objects", "count"),
				column_of(reader, prefix, "space", "bytes")};
}

static bool is_own_export(const Pprof__Profile *profile)
{
	return profile->n_mappings && !profile->mappings[0]->start &&
	       profile->mappings[0]->end == PPROF_OWN_MAPPING_END;
}

/*
 * tcmalloc calls its figures "objects" and "space" in every kind of profile. Those with a duration
 * are of allocations. Go's profiles with a duration are differences, also of the live figures.
 */
static void find_columns(struct reader *reader)
{
	const struct columns none = {NO_COLUMN, NO_COLUMN};
	bool is_span = reader->profile->duration_nanos > 0;

	reader->allocated = columns_of(reader, "alloc_");
	reader->live = columns_of(reader, "inuse_");
	if (reader->allocated.bytes == NO_COLUMN && reader->live.bytes == NO_COLUMN)
		*(is_span ? &reader->allocated : &reader->live) = columns_of(reader, "");
	if (is_span && reader->allocated.bytes != NO_COLUMN && !is_own_export(reader->profile))
		reader->live = none;
}

static unsigned traits_of(struct columns columns, unsigned without_bytes)
{
	if (columns.bytes == NO_COLUMN)
		return without_bytes;
	return columns.count == NO_COLUMN ? DUMP_LACKS_COUNTS | DUMP_LACKS_ERRORS : 0;
}

static int read_header(struct reader *reader, struct problem *problem)
{
	const Pprof__Profile *profile = reader->profile;
	int64_t time_ms = MAX(profile->time_nanos, 0) / NANOSECONDS_PER_MS;
	struct heap_dump *dump = reader->dump;

	find_columns(reader);
	if (reader->allocated.bytes == NO_COLUMN && reader->live.bytes == NO_COLUMN)
		return problem_set(
			problem, -EINVAL,
			"it is a pprof profile of %.100s, not of a heap, which would have "
			"alloc_space, inuse_space or space",
			profile->n_types
				? string_at(reader, profile->types[profile->n_types - 1]->name)
				: "nothing");
	dump->traits |= traits_of(reader->allocated, DUMP_LACKS_ALLOCATED) |
			traits_of(reader->live, DUMP_LACKS_LIVE) |
			(profile->period > 0 ? 0 : DUMP_LACKS_ERRORS);
	dump->sample_bytes = profile->period > 1 ? profile->period : 0;
	dump->time_ms = time_ms ? time_ms : UNKNOWN;
	if (profile->duration_nanos > 0 && !(dump->traits & DUMP_LACKS_ALLOCATED))
		dump->since_ms = time_ms;
	/* An export is dated by the start of its range, and has the levels at the end. */
	if (time_ms && is_own_export(profile))
		dump->time_ms += MAX(profile->duration_nanos, 0) / NANOSECONDS_PER_MS;
	return 0;
}

static void read_mapping(struct reader *reader, const Pprof__Mapping *sent)
{
	struct dump_mapping mapping = {sent->start, sent->end, sent->offset,
				       string_at(reader, sent->path),
				       build_id_of_hex(string_at(reader, sent->build_id))};
	struct buf *all = &reader->dump->mappings;

	reader->dump->failed |= !buf_push(all, &mapping, sizeof mapping);
	if (!reader->dump->failed)
		number(reader, &reader->mappings, sent->id, BUF_COUNT(all, struct dump_mapping));
}

static const char *optional_string(struct reader *reader, uint64_t index)
{
	const char *text = string_at(reader, index);

	return text[0] ? text : NULL;
}

static int64_t optional_number(int64_t value)
{
	return value > 0 ? value : UNKNOWN;
}

static void read_function(struct reader *reader, const Pprof__Function *sent)
{
	struct frame frame = {.function = optional_string(reader, sent->name),
			      .linkage_name = optional_string(reader, sent->linkage_name),
			      .file = optional_string(reader, sent->file),
			      .declaration_line = optional_number(sent->declaration_line)};

	if (!frame.function)
		frame.function = frame.linkage_name;
	number(reader, &reader->functions, sent->id, BUF_COUNT(&reader->frames, struct frame));
	reader->dump->failed |= !buf_push(&reader->frames, &frame, sizeof frame);
}

static void read_location(struct reader *reader, const Pprof__Location *sent)
{
	const struct numbered *mapping =
		sent->mapping ? look_up(reader, &reader->mappings, sent->mapping) : NULL;
	struct frame frames[MAX_INLINE_DEPTH];
	size_t count = 0;

	for (size_t i = 0; i < sent->n_lines; i++) {
		const Pprof__Line *line = sent->lines[i];
		const struct numbered *function =
			line->function ? look_up(reader, &reader->functions, line->function) : NULL;
		struct frame frame = FRAME_UNKNOWN;

		if (function && reader->frames.data)
			frame = BUF_ITEMS(&reader->frames, struct frame)[function->index];
		if (!frame.function)
			continue;
		frame.line = optional_number(line->line);
		frame.column = optional_number(line->column);
		/* Of too many inlined functions, the last place goes to the one they are in. */
		count = MIN(count, COUNT_OF(frames) - 1);
		frames[count++] = frame;
	}
	number(reader, &reader->locations, sent->id,
	       heap_dump_location(reader->dump, mapping ? mapping->index : 0, sent->address, frames,
				  count));
}

/* A tally cannot have bytes without blocks, so the bytes stand in for a count that is missing. */
static struct tally tally_in(const struct reader *reader, const Pprof__Sample *sample,
			     struct columns columns)
{
	int64_t bytes, count;
	struct tally tally;

	if (columns.bytes == NO_COLUMN)
		return (struct tally){0};
	bytes = sample->values[columns.bytes];
	count = columns.count == NO_COLUMN ? bytes : MAX(sample->values[columns.count], bytes > 0);
	if (!count)
		return (struct tally){0};
	tally = heap_dump_tally(
		(double)count, (double)bytes,
		heap_dump_weight((double)bytes / (double)count, reader->dump->sample_bytes));
	tally.count = count;
	tally.bytes = bytes;
	tally.samples = MIN(tally.samples, count);
	return tally;
}

static bool is_negative(const Pprof__Sample *sample, struct columns columns)
{
	return columns.bytes != NO_COLUMN &&
	       (sample->values[columns.bytes] < 0 ||
		(columns.count != NO_COLUMN && sample->values[columns.count] < 0));
}

static int read_sample(struct reader *reader, const Pprof__Sample *sample, struct problem *problem)
{
	if ((reader->is_damaged |= sample->n_values != reader->profile->n_types))
		return 0;
	if (is_negative(sample, reader->allocated) || is_negative(sample, reader->live))
		return problem_set(problem, -EINVAL,
				   "it has negative figures, as a difference of two profiles does; "
				   "import those two, and use 'memprofctl diff'");
	for (size_t i = 0; i < sample->n_locations; i++) {
		const struct numbered *location =
			look_up(reader, &reader->locations, sample->locations[i]);

		if (location)
			heap_dump_push(reader->dump, (uint32_t)location->index);
	}
	heap_dump_end_stack(reader->dump, tally_in(reader, sample, reader->allocated),
			    tally_in(reader, sample, reader->live));
	return 0;
}

static int read_profile(struct reader *reader, struct problem *problem)
{
	const Pprof__Profile *profile = reader->profile;
	struct heap_dump *dump = reader->dump;
	int rc;

	for (size_t i = 0; i < profile->n_strings; i++) {
		const char *text = heap_dump_text(
			dump, (struct slice){profile->strings[i].data, profile->strings[i].len});

		dump->failed |= !buf_push(&reader->strings, &text, sizeof text);
	}
	rc = read_header(reader, problem);
	for (size_t i = 0; i < profile->n_mappings && !dump->failed; i++)
		read_mapping(reader, profile->mappings[i]);
	for (size_t i = 0; i < profile->n_functions && !dump->failed; i++)
		read_function(reader, profile->functions[i]);
	for (size_t i = 0; i < profile->n_locations && !dump->failed; i++)
		read_location(reader, profile->locations[i]);
	for (size_t i = 0; i < profile->n_samples && rc == 0; i++)
		rc = read_sample(reader, profile->samples[i], problem);
	if (reader->is_damaged && !dump->failed)
		return problem_set(problem, -EINVAL,
				   "it is a damaged pprof profile: its tables do not fit together");
	return rc < 0 && !dump->failed ? rc : heap_dump_finish(dump, problem);
}

int pprof_read(struct heap_dump *dump, struct slice bytes, struct problem *problem)
{
	size_t room = MIN(MAX_GROWTH * bytes.size + MEBIBYTE, MAX_DECODED_BYTES);
	ProtobufCAllocator allocator = {allocate_within, release, &room};
	struct reader reader = {dump, pprof__profile__unpack(&allocator, bytes.size, bytes.data),
				.mappings = TABLE_OF(struct numbered),
				.functions = TABLE_OF(struct numbered),
				.locations = TABLE_OF(struct numbered)};
	int rc;

	if (!reader.profile && !room)
		return problem_set(problem, -EFBIG, "decoding it would take too much memory");
	if (!reader.profile)
		return problem_set(problem, -ENODATA, "it is a truncated or damaged pprof profile");
	rc = read_profile(&reader, problem);
	pprof__profile__free_unpacked(reader.profile, &allocator);
	buf_free(&reader.strings);
	buf_free(&reader.frames);
	table_free(&reader.mappings);
	table_free(&reader.functions);
	table_free(&reader.locations);
	return rc;
}

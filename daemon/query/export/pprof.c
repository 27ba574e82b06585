#include "daemon/query/export/pprof.h"

#include <assert.h>

#include "daemon/query/export/gzip.h"

/* Field numbers, from pprof's profile.proto. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING = 6,
	PROFILE_TIME = 9,
	PROFILE_DURATION = 10,
	PROFILE_PERIOD_TYPE = 11,
	PROFILE_PERIOD = 12,
	PROFILE_DEFAULT_TYPE = 14,
	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES = 2,
	LOCATION_ID = 1,
	LOCATION_MAPPING = 2,
	LOCATION_ADDRESS = 3,
	LOCATION_LINE = 4,
};

#define LENGTH_DELIMITED 2
#define NANOSECONDS_PER_MS 1000000
/* Addresses are relative to their modules, so every mapping starts at 0. */
#define MAPPING_LIMIT ((uint64_t)1 << 48)

/* Strings are numbered from 0 and the others from 1, in the order of their tables. */
struct numbered {
	struct hash128 key;
};

/* The location that starts at a named frame, and how many frames it has. */
struct known_location {
	uint32_t id, count;
};

struct mapping {
	struct hash128 key;
	uint64_t name, build_id;
};

static void put_number(struct buf *out, unsigned field, uint64_t value)
{
	buf_put_varint(out, field << 3);
	buf_put_varint(out, value);
}

static void put_bytes(struct buf *out, unsigned field, const void *bytes, size_t size)
{
	buf_put_varint(out, field << 3 | LENGTH_DELIMITED);
	buf_put_sized(out, bytes, size);
}

static size_t varint_size(uint64_t value)
{
	return (size_t)(70 - __builtin_clzll(value | 1)) / 7;
}

/* A message whose fields, from 1 on, are these numbers. */
static void put_numbers(struct buf *out, unsigned field, const uint64_t *values, size_t count)
{
	size_t size = 0;

	for (size_t i = 0; i < count; i++)
		size += values[i] ? 1 + varint_size(values[i]) : 0;
	buf_put_varint(out, field << 3 | LENGTH_DELIMITED);
	buf_put_varint(out, size);
	for (unsigned i = 0; i < count; i++)
		if (values[i])
			put_number(out, i + 1, values[i]);
}

/* The index of some content in a table; 0 after a failure. */
static uint64_t index_of(struct pprof *pprof, struct table *table, const void *content, size_t size,
			 bool *added)
{
	struct hash128 key = hash128(content, size);
	void *entry = table_insert(table, &key, added);

	*added = entry && *added;
	pprof->failed |= !entry;
	return entry ? table_index(table, entry) : 0;
}

static uint64_t string_of(struct pprof *pprof, const char *text)
{
	size_t size = text ? strlen(text) : 0;
	bool added = false;
	uint64_t index = index_of(pprof, &pprof->strings, text, size, &added);

	if (added)
		put_bytes(&pprof->tables, PROFILE_STRING, text, size);
	return index;
}

static uint64_t mapping_of(struct pprof *pprof, const char *build_id, const char *name)
{
	bool added = false;
	uint64_t index = index_of(pprof, &pprof->mappings, build_id, strlen(build_id), &added);
	struct mapping *mapping;

	if (pprof->failed)
		return 0;
	mapping = table_at(&pprof->mappings, index);
	if (!mapping->name)
		*mapping = (struct mapping){mapping->key, string_of(pprof, name),
					    string_of(pprof, build_id)};
	return index + 1;
}

static uint64_t function_of(struct pprof *pprof, const struct frame *frame, const char *name)
{
	uint64_t fields[] = {0, string_of(pprof, name), string_of(pprof, frame->linkage_name),
			     string_of(pprof, frame->file),
			     (uint64_t)MAX(frame->declaration_line, 0)};
	bool added = false;

	fields[0] = index_of(pprof, &pprof->functions, fields, sizeof fields, &added) + 1;
	if (added)
		put_numbers(&pprof->tables, PROFILE_FUNCTION, fields, COUNT_OF(fields));
	return fields[0];
}

/* Of `count` named frames: one function and those that it is inlined into. */
static uint32_t location_of(struct pprof *pprof, const struct stacks *stacks, uint32_t first,
			    size_t count)
{
	const struct stored_location *location = stacks_frame(stacks, first)->location;
	const struct stored_module *module = location->module;
	struct buf *message = &pprof->scratch;
	bool added = false;
	uint64_t id;

	message->size = 0;
	put_number(message, LOCATION_MAPPING,
		   module ? mapping_of(pprof, module->build_id, module->name) : 0);
	put_number(message, LOCATION_ADDRESS, location->address);
	for (uint32_t i = first; i < first + count; i++) {
		const struct named_frame *named = stacks_frame(stacks, i);
		const struct frame *frame = named->frame;
		uint64_t line[] = {
			function_of(pprof, frame, stacks_name(stacks, named->name)->text),
			(uint64_t)MAX(frame->line, 0), (uint64_t)MAX(frame->column, 0)};

		put_numbers(message, LOCATION_LINE, line, COUNT_OF(line));
	}
	id = index_of(pprof, &pprof->locations, message->data, message->size, &added) + 1;
	put_number(message, LOCATION_ID, id);
	if (added)
		put_bytes(&pprof->tables, PROFILE_LOCATION, message->data, message->size);
	return (uint32_t)id;
}

void pprof_init(struct pprof *pprof)
{
	*pprof = (struct pprof){TABLE_OF(struct numbered), TABLE_OF(struct mapping),
				TABLE_OF(struct numbered), .locations = TABLE_OF(struct numbered)};
	string_of(pprof, "");
}

void pprof_free(struct pprof *pprof)
{
	table_free(&pprof->strings);
	table_free(&pprof->mappings);
	table_free(&pprof->functions);
	table_free(&pprof->locations);
	buf_free(&pprof->tables);
	buf_free(&pprof->of_frame);
	buf_free(&pprof->scratch);
}

void pprof_begin(struct pprof *pprof, const struct scope *scope)
{
	const struct series *first = scope_next(scope, NULL);

	pprof->of_frame.size = 0;
	/*
	 * pprof treats the first mapping as the main executable. Its name is set by its first
	 * frame.
	 */
	if (first && first->build_id[0])
		mapping_of(pprof, first->build_id, NULL);
}

void pprof_put_stack(struct pprof *pprof, struct buf *out, struct stacks *stacks, int64_t context)
{
	struct named_stack stack = stacks_read(stacks, context, stacks_exported(stacks));
	struct known_location *all;

	while (BUF_COUNT(&pprof->of_frame, struct known_location) <
	       BUF_COUNT(&stacks->frames, struct named_frame))
		if ((pprof->failed |=
		     !buf_push(&pprof->of_frame, &(struct known_location){0}, sizeof *all)))
			return;
	all = BUF_ITEMS(&pprof->of_frame, struct known_location);
	for (size_t i = 0; i < stack.depth;) {
		struct known_location *known = &all[stack.frames[i]];

		if (!known->count) {
			known->count = stacks_frame(stacks, stack.frames[i])->left_in_location;
			known->id = location_of(pprof, stacks, stack.frames[i], known->count);
		}
		assert(known->count > 0);
		buf_put_varint(out, known->id);
		i += known->count;
	}
}

void pprof_put_sample(struct buf *samples, struct slice stack, const struct figures *figures,
		      const struct pprof_header *header)
{
	uint64_t values[METRIC_COUNT];
	size_t size = 0, count = 0;

	for (; header->types[count]; count++) {
		int64_t amount = header->types[count]->read(figures).amount;

		values[count] = (uint64_t)(header->has_changes ? amount : MAX(amount, 0));
		size += varint_size(values[count]);
	}
	buf_put_varint(samples, PROFILE_SAMPLE << 3 | LENGTH_DELIMITED);
	buf_put_varint(samples,
		       1 + varint_size(stack.size) + stack.size + 1 + varint_size(size) + size);
	put_bytes(samples, SAMPLE_LOCATIONS, stack.data, stack.size);
	buf_put_varint(samples, SAMPLE_VALUES << 3 | LENGTH_DELIMITED);
	buf_put_varint(samples, size);
	for (size_t i = 0; i < count; i++)
		buf_put_varint(samples, values[i]);
}

static void put_type(struct pprof *pprof, struct buf *out, unsigned field, const char *name,
		     const char *unit)
{
	uint64_t strings[] = {string_of(pprof, name), string_of(pprof, unit)};

	put_numbers(out, field, strings, COUNT_OF(strings));
}

static void put_header(struct pprof *pprof, struct buf *out, const struct scope *scope,
		       const struct pprof_header *header)
{
	int64_t period = 1;

	for (const struct metric *const *type = header->types; *type; type++)
		put_type(pprof, out, PROFILE_SAMPLE_TYPE, (*type)->pprof_type,
			 (*type)->unit == UNIT_BYTES ? "bytes" : "count");
	put_number(out, PROFILE_DEFAULT_TYPE, string_of(pprof, header->default_type->pprof_type));
	SCOPE_FOREACH (series, scope)
		period = MAX(period, series->sample_bytes);
	put_type(pprof, out, PROFILE_PERIOD_TYPE, "space", "bytes");
	put_number(out, PROFILE_PERIOD, (uint64_t)period);
	put_number(out, PROFILE_TIME,
		   (uint64_t)saturating_multiply(header->time_ms, NANOSECONDS_PER_MS));
	put_number(out, PROFILE_DURATION,
		   (uint64_t)saturating_multiply(header->duration_ms, NANOSECONDS_PER_MS));
	TABLE_FOREACH (struct mapping, mapping, &pprof->mappings) {
		/*
		 * The four flags tell pprof that the symbols are here, so it looks for no binaries.
		 */
		uint64_t fields[] = {table_index(&pprof->mappings, mapping) + 1,
				     0,
				     MAPPING_LIMIT,
				     0,
				     mapping->name,
				     mapping->build_id,
				     true,
				     true,
				     true,
				     true};

		put_numbers(out, PROFILE_MAPPING, fields, COUNT_OF(fields));
	}
}

void pprof_finish(struct pprof *pprof, const struct scope *scope, const struct pprof_header *header,
		  struct buf *samples)
{
	put_header(pprof, samples, scope, header);
	buf_put(samples, pprof->tables.data, pprof->tables.size);
	samples->failed |= pprof->failed |= pprof->tables.failed || pprof->scratch.failed;
	gzip_put(&scope->report->body, samples);
	buf_free(samples);
}

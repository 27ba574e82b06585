#include "proto/wire/wire.h"

void wire_schema_set_fields(struct wire_schema *schema, uint32_t fields)
{
	schema->count = 0;
	for (uint8_t tag = 1; tag <= MIB_FIELD_COUNT; tag++)
		if (fields & 1U << (tag - 1))
			schema->tags[schema->count++] = tag;
}

size_t wire_begin(struct buf *out, enum wire_type type)
{
	const uint8_t header[WIRE_HEADER_SIZE] = {0, 0, 0, 0, (uint8_t)type};
	size_t start = out->size;

	buf_put(out, header, sizeof header);
	return start;
}

void wire_end(struct buf *out, size_t start)
{
	uint32_t size = (uint32_t)(out->size - start - WIRE_HEADER_SIZE);

	if (!out->failed)
		memcpy(out->data + start, &size, sizeof size);
}

static void put_slice(struct buf *out, struct slice bytes)
{
	buf_put_sized(out, bytes.data, bytes.size);
}

/* 0 is unknown, and any other value is sent plus 1. */
static void put_optional(struct buf *out, int64_t value)
{
	buf_put_varint(out, (uint64_t)value + 1);
}

void wire_put_numbers(struct buf *out, enum wire_type type, const uint64_t *numbers, size_t count)
{
	size_t start = wire_begin(out, type);

	for (size_t i = 0; i < count; i++)
		buf_put_varint(out, numbers[i]);
	wire_end(out, start);
}

void wire_put_error(struct buf *out, const char *text)
{
	size_t start = wire_begin(out, WIRE_ERROR);

	put_slice(out, slice_of_text(text));
	wire_end(out, start);
}

void wire_put_hello(struct buf *out, const struct wire_hello *hello)
{
	size_t start = wire_begin(out, WIRE_HELLO);

	buf_put_text(out, WIRE_MAGIC);
	buf_put_varint(out, WIRE_VERSION);
	buf_put(out, hello->process_id, sizeof hello->process_id);
	buf_put_varint(out, (uint64_t)hello->started_ms);
	put_slice(out, hello->service);
	put_slice(out, hello->program);
	put_slice(out, hello->build_id);
	buf_put_varint(out, hello->label_count);
	for (size_t i = 0; i < hello->label_count; i++) {
		put_slice(out, hello->labels[i].key);
		put_slice(out, hello->labels[i].value);
	}
	buf_put_varint(out, (uint64_t)hello->schema.sample_bytes);
	buf_put_varint(out, (hello->schema.histograms ? WIRE_HELLO_HISTOGRAMS : 0U) |
				    (hello->schema.imported ? WIRE_HELLO_IMPORT : 0U) |
				    hello->schema.dump_traits << WIRE_HELLO_DUMP_SHIFT);
	buf_put_varint(out, hello->schema.count);
	for (size_t i = 0; i < hello->schema.count; i++)
		buf_put_varint(out, hello->schema.tags[i]);
	if (hello->schema.tracks_mappings || hello->schema.tracks_idle)
		buf_put_varint(out, (hello->schema.tracks_mappings ? WIRE_TRACKS_MAPPINGS : 0U) |
					    (hello->schema.tracks_idle ? WIRE_TRACKS_IDLE : 0U));
	wire_end(out, start);
}

void wire_put_module(struct buf *out, const struct wire_module *module)
{
	size_t start = wire_begin(out, WIRE_MODULE);

	buf_put_varint(out, module->id);
	put_slice(out, module->build_id);
	put_slice(out, module->path);
	if (module->has_code_address)
		buf_put_varint(out, module->code_address);
	wire_end(out, start);
}

void wire_put_stack(struct buf *out, const struct wire_stack *stack)
{
	size_t start = wire_begin(out, WIRE_STACK);

	buf_put_varint(out, stack->id);
	buf_put_varint(out, stack->cut ? WIRE_STACK_CUT : 0);
	buf_put_varint(out, stack->depth);
	for (size_t i = 0; i < stack->depth; i++) {
		buf_put_varint(out, stack->frames[i].module);
		buf_put_varint(out, stack->frames[i].address);
	}
	wire_end(out, start);
}

size_t wire_begin_batch(struct buf *out, int64_t number, int64_t time_ms)
{
	size_t start = wire_begin(out, WIRE_BATCH);

	buf_put_varint(out, (uint64_t)number);
	buf_put_varint(out, (uint64_t)time_ms);
	return start;
}

size_t wire_begin_totals(struct buf *out, int64_t number, int64_t time_ms)
{
	size_t start = wire_begin_batch(out, number, time_ms);

	buf_put_varint(out, WIRE_SECTION_TOTALS);
	buf_put_sized(out, NULL, 0);
	return start;
}

/* Leaves one byte for the length, which most sections fit. Returns where the content starts. */
static size_t begin_section(struct buf *out, unsigned tag)
{
	buf_put_varint(out, tag);
	buf_put_byte(out, 0);
	return out->size;
}

static void end_section(struct buf *out, size_t start)
{
	size_t size = out->size - start;
	size_t extra = 0;

	for (size_t rest = size >> 7; rest; rest >>= 7)
		extra++;
	if (!buf_reserve(out, extra + VARINT_MAX_BYTES) || out->failed)
		return;
	memmove(out->data + start + extra, out->data + start, size);
	out->size = start - 1;
	buf_put_varint(out, size);
	out->size += size;
}

static void put_tally(struct buf *out, bool is_sampled, const struct tally *tally)
{
	buf_put_varint(out, (uint64_t)tally->count);
	buf_put_varint(out, (uint64_t)tally->bytes);
	if (!is_sampled)
		return;
	buf_put_varint(out, (uint64_t)tally->samples);
	buf_put(out, &tally->count_variance, sizeof(double));
	buf_put(out, &tally->bytes_variance, sizeof(double));
}

static void put_mib(struct buf *out, const struct wire_schema *schema, const struct mib *mib)
{
	for (size_t i = 0; i < schema->count; i++)
		put_optional(out, mib->field[schema->tags[i] - 1]);
	if (!schema->histograms)
		return;
	buf_put_varint(out, mib->buckets);
	for (size_t i = 0; i < mib->buckets; i++)
		buf_put_varint(out, (uint64_t)mib->histogram[i]);
}

static void put_inherited(struct buf *out, const struct wire_schema *schema,
			  const struct record *record)
{
	size_t start = begin_section(out, WIRE_SECTION_INHERITED);

	buf_put_varint(out, record->stack);
	buf_put(out, record->origin, sizeof record->origin);
	put_tally(out, wire_is_sampled(schema, record), &record->live);
	end_section(out, start);
}

static void put_idle(struct buf *out, const struct wire_schema *schema, const struct record *record)
{
	size_t start = begin_section(out, WIRE_SECTION_IDLE);

	buf_put_varint(out, record->stack);
	buf_put_varint(out, record->memory - MEMORY_UNJUDGED);
	put_tally(out, wire_is_sampled(schema, record), &record->live);
	end_section(out, start);
}

static void put_record(struct buf *out, const struct wire_schema *schema,
		       const struct record *record)
{
	size_t start = begin_section(out, record->memory == MEMORY_MMAP	     ? WIRE_SECTION_MAPPINGS
					  : record->memory == MEMORY_WATCHED ? WIRE_SECTION_WATCHED
									     : WIRE_SECTION_RECORD);
	unsigned parts = (record->allocated.count ? WIRE_PART_ALLOCATED : 0) |
			 (mib_is_empty(&record->freed) ? 0 : WIRE_PART_FREED) |
			 (record->has_live ? WIRE_PART_LIVE : 0);

	buf_put_varint(out, record->stack);
	buf_put_varint(out, parts);
	if (parts & WIRE_PART_ALLOCATED)
		put_tally(out, wire_is_sampled(schema, record), &record->allocated);
	if (parts & WIRE_PART_FREED)
		put_mib(out, schema, &record->freed);
	if (parts & WIRE_PART_LIVE) {
		put_tally(out, wire_is_sampled(schema, record), &record->live);
		if (record->live.count)
			put_mib(out, schema, &record->held);
	}
	end_section(out, start);
}

void wire_put_record(struct buf *out, const struct wire_schema *schema, const struct record *record)
{
	if (record->memory == MEMORY_INHERITED)
		put_inherited(out, schema, record);
	else if (record->memory >= MEMORY_UNJUDGED)
		put_idle(out, schema, record);
	else
		put_record(out, schema, record);
}

static void put_stats(struct buf *out, struct stats stats)
{
	size_t start = begin_section(out, WIRE_SECTION_STATS);

	code_stats(&(struct coder){.out = out}, &stats);
	end_section(out, start);
}

static void put_residency(struct buf *out, struct residency residency)
{
	size_t start = begin_section(out, WIRE_SECTION_RESIDENCY);

	code_residency(&(struct coder){.out = out}, &residency);
	end_section(out, start);
}

void wire_put_status(struct buf *out, const struct wire_status *status)
{
	size_t start = begin_section(out, WIRE_SECTION_STATUS);

	buf_put_varint(out, status->ending);
	put_optional(out, status->exit_status);
	buf_put_varint(out, (uint64_t)status->dropped);
	if (status->gaps)
		buf_put_varint(out, (uint64_t)status->gaps);
	end_section(out, start);
	if (status->has_stats)
		put_stats(out, status->stats);
	if (status->has_residency)
		put_residency(out, status->residency);
}

void wire_put_digest(struct buf *out, const void *digest)
{
	buf_put_varint(out, WIRE_SECTION_DIGEST);
	buf_put_sized(out, digest, WIRE_DIGEST_SIZE);
}

void wire_put_peak(struct buf *out, enum peak_part part, uint64_t stack, const struct peak *peak)
{
	size_t start = begin_section(out, WIRE_SECTION_PEAK);

	buf_put_varint(out, part);
	buf_put_varint(out, stack);
	buf_put_varint(out, (uint64_t)peak->time_ms);
	buf_put_varint(out, (uint64_t)peak->bytes);
	buf_put(out, &peak->variance, sizeof peak->variance);
	end_section(out, start);
}

void wire_put_checks(struct buf *out, uint64_t stack, const struct checks *checks)
{
	size_t start = begin_section(out, WIRE_SECTION_CHECKS);

	buf_put_varint(out, stack);
	buf_put_varint(out, (uint64_t)checks->kind);
	buf_put_varint(out, (uint64_t)checks->count);
	end_section(out, start);
}

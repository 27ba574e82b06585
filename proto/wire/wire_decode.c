#include "proto/wire/wire.h"

#include "proto/base/units.h"

/* Larger than any real variance, yet so small that no sum of them can overflow a double. */
#define MAX_VARIANCE 1e100

static const char cut_short[] = "a message ends in the middle of a value";

uint32_t wire_schema_fields(const struct wire_schema *schema)
{
	uint32_t fields = 0;

	for (size_t i = 0; i < schema->count; i++)
		if (schema->tags[i])
			fields |= 1U << (schema->tags[i] - 1);
	return fields;
}

int wire_next_message(struct cursor *in, struct wire_message *message)
{
	struct cursor ahead = *in;
	uint64_t size = cursor_fixed(&ahead, sizeof(uint32_t));

	if (size > WIRE_MAX_PAYLOAD)
		return -1;
	message->type = (unsigned)cursor_fixed(&ahead, 1);
	message->payload = cursor_take(&ahead, size);
	if (ahead.failed)
		return 0;
	*in = ahead;
	return 1;
}

static int64_t get_counter(struct cursor *in)
{
	return saturate(cursor_varint(in));
}

static int64_t get_optional(struct cursor *in)
{
	uint64_t value = cursor_varint(in);

	return value ? saturate(value - 1) : UNKNOWN;
}

const char *wire_add_label(struct wire_hello *hello, const char *text)
{
	const char *equals = strchr(text, '=');

	if (!equals)
		return "a label is written KEY=VALUE";
	if (hello->label_count == WIRE_MAX_LABELS)
		return "there are more than 32 labels";
	hello->labels[hello->label_count++] = (struct wire_label){
		{(const uint8_t *)text, (size_t)(equals - text)}, slice_of_text(equals + 1)};
	return NULL;
}

const char *wire_check_names(const struct wire_hello *hello)
{
	if (!hello->service.size || hello->service.size > WIRE_MAX_NAME)
		return "a service name must have 1 to 255 bytes";
	for (size_t i = 0; i < hello->label_count; i++) {
		const struct wire_label *label = &hello->labels[i];

		if (!label->key.size || label->key.size > WIRE_MAX_NAME ||
		    memchr(label->key.data, '=', label->key.size))
			return "a label's key must have 1 to 255 bytes and no '='";
		if (label->value.size > WIRE_MAX_NAME)
			return "a label's value must have at most 255 bytes";
		for (size_t j = 0; j < i; j++)
			if (slice_equal(label->key, hello->labels[j].key))
				return "a label's key is given twice";
	}
	return NULL;
}

static const char *get_schema(struct cursor *in, struct wire_schema *schema)
{
	uint32_t seen = 0;
	uint64_t flags;

	schema->sample_bytes = get_counter(in);
	flags = cursor_varint(in);
	schema->histograms = flags & WIRE_HELLO_HISTOGRAMS;
	schema->imported = flags & WIRE_HELLO_IMPORT;
	schema->dump_traits = 0;
	if (schema->imported && flags >> WIRE_HELLO_DUMP_SHIFT & DUMP_IS_DUMP)
		schema->dump_traits = flags >> WIRE_HELLO_DUMP_SHIFT & DUMP_ALL_TRAITS;
	flags -= schema->dump_traits << WIRE_HELLO_DUMP_SHIFT;
	schema->count = cursor_varint(in);
	if (flags & ~(uint64_t)(WIRE_HELLO_HISTOGRAMS | WIRE_HELLO_IMPORT))
		return "the greeting has a flag that this daemon lacks";
	if (schema->count > WIRE_MAX_SCHEMA)
		return "a schema has more than 128 tags";
	for (size_t i = 0; i < schema->count; i++) {
		uint64_t tag = cursor_varint(in);

		schema->tags[i] = tag <= MIB_FIELD_COUNT ? (uint8_t)tag : 0;
		if (!schema->tags[i])
			continue;
		if (seen & 1U << tag)
			return "a schema lists a tag twice";
		seen |= 1U << tag;
	}
	flags = in->left ? cursor_varint(in) : 0;
	schema->tracks_mappings = flags & WIRE_TRACKS_MAPPINGS;
	schema->tracks_idle = flags & WIRE_TRACKS_IDLE;
	return in->failed ? cut_short : NULL;
}

const char *wire_get_hello(struct slice payload, struct wire_hello *hello)
{
	struct cursor in = cursor_over(payload);
	const char *wrong;

	if (!slice_equal(cursor_take(&in, strlen(WIRE_MAGIC)), slice_of_text(WIRE_MAGIC)))
		return "the greeting does not start with " WIRE_MAGIC;
	if (cursor_varint(&in) != WIRE_VERSION)
		return "this daemon speaks protocol version 1 only";
	cursor_copy(&in, hello->process_id, sizeof hello->process_id);
	hello->started_ms = get_counter(&in);
	hello->service = cursor_sized(&in);
	hello->program = cursor_sized(&in);
	hello->build_id = cursor_sized(&in);
	hello->label_count = cursor_varint(&in);
	if (hello->label_count > WIRE_MAX_LABELS)
		return "a greeting has more than 32 labels";
	for (size_t i = 0; i < hello->label_count; i++) {
		hello->labels[i].key = cursor_sized(&in);
		hello->labels[i].value = cursor_sized(&in);
	}
	if ((wrong = get_schema(&in, &hello->schema)))
		return wrong;
	if (hello->program.size > WIRE_MAX_PATH || hello->build_id.size > WIRE_MAX_BUILD_ID)
		return "the program's path has over 4095 bytes, or its build id over 64";
	return wire_check_names(hello);
}

const char *wire_get_module(struct slice payload, struct wire_module *module)
{
	struct cursor in = cursor_over(payload);

	module->id = cursor_varint(&in);
	module->build_id = cursor_sized(&in);
	module->path = cursor_sized(&in);
	module->has_code_address = in.left;
	module->code_address = in.left ? cursor_varint(&in) : 0;
	if (in.failed)
		return cut_short;
	if (!module->id)
		return "module id 0 is reserved";
	if (!module->build_id.size || module->build_id.size > WIRE_MAX_BUILD_ID)
		return "a module's build id must have 1 to 64 bytes";
	return module->path.size > WIRE_MAX_PATH ? "a module's path has over 4095 bytes" : NULL;
}

const char *wire_get_stack(struct slice payload, struct wire_stack *stack)
{
	struct cursor in = cursor_over(payload);

	stack->id = cursor_varint(&in);
	stack->cut = cursor_varint(&in) & WIRE_STACK_CUT;
	stack->depth = cursor_varint(&in);
	if (stack->depth > WIRE_MAX_DEPTH)
		return "a stack has more than 256 frames";
	for (size_t i = 0; i < stack->depth; i++) {
		struct wire_frame *frame = &stack->frames[i];

		frame->module = cursor_varint(&in);
		frame->address = cursor_varint(&in);
		if (!frame->module)
			frame->address = 0;
	}
	return in.failed ? cut_short : NULL;
}

const char *wire_get_batch(struct slice payload, struct wire_batch *batch)
{
	batch->sections = cursor_over(payload);
	batch->number = get_counter(&batch->sections);
	batch->time_ms = get_counter(&batch->sections);
	batch->status = WIRE_STATUS_RUNNING;
	batch->digest = (struct slice){0};
	batch->has_status = batch->is_totals = false;
	if (batch->sections.failed)
		return cut_short;
	if (batch->time_ms > TIME_MAX_MS)
		return "a batch's time is not in Unix milliseconds";
	return batch->number ? NULL : "batch numbers start at 1";
}

static bool is_variance(double value)
{
	return value >= 0 && value <= MAX_VARIANCE;
}

static const char *get_tally(struct cursor *in, bool is_sampled, struct tally *tally)
{
	tally->samples = tally->count = get_counter(in);
	tally->bytes = get_counter(in);
	if (is_sampled) {
		tally->samples = get_counter(in);
		cursor_copy(in, &tally->count_variance, sizeof(double));
		cursor_copy(in, &tally->bytes_variance, sizeof(double));
	}
	if (!is_variance(tally->count_variance) || !is_variance(tally->bytes_variance))
		return "a variance is negative, too large or not a number";
	if (tally->samples > tally->count || (tally->bytes && !tally->count))
		return "a record has more samples than blocks, or bytes without blocks";
	return NULL;
}

static const char *get_mib(struct cursor *in, const struct wire_schema *schema, struct mib *mib)
{
	/* A copy stays in registers, since no store to the MIB can change it. */
	struct cursor fields = *in;
	uint64_t buckets;

	for (size_t i = 0; i < MIB_FIELD_COUNT; i++)
		mib->field[i] = UNKNOWN;
	for (size_t i = 0; i < schema->count; i++) {
		int64_t value = get_optional(&fields);

		if (schema->tags[i])
			mib->field[schema->tags[i] - 1] = value;
	}
	*in = fields;
	if (!schema->histograms)
		return NULL;
	buckets = cursor_varint(in);
	if (buckets > MIB_MAX_BUCKETS)
		return "a histogram has more than 512 buckets";
	if (buckets > in->left)
		return cut_short;
	if (!mib_reserve_buckets(mib, buckets))
		return "out of memory";
	for (size_t i = 0; i < buckets; i++)
		mib->histogram[i] = get_counter(in);
	return NULL;
}

static const char *get_record(struct cursor *in, const struct wire_schema *schema,
			      struct record *record)
{
	const char *wrong = NULL;
	uint64_t parts;

	record->stack = cursor_varint(in);
	parts = cursor_varint(in);
	record->has_live = parts & WIRE_PART_LIVE;
	if (parts & WIRE_PART_ALLOCATED)
		wrong = get_tally(in, wire_is_sampled(schema, record), &record->allocated);
	if (!wrong && parts & WIRE_PART_FREED)
		wrong = get_mib(in, schema, &record->freed);
	if (!wrong && record->has_live)
		wrong = get_tally(in, wire_is_sampled(schema, record), &record->live);
	if (!wrong && record->live.count)
		wrong = get_mib(in, schema, &record->held);
	return in->failed ? cut_short : wrong;
}

static const char *get_inherited(struct cursor *in, const struct wire_schema *schema,
				 struct record *record)
{
	const char *wrong;

	record->memory = MEMORY_INHERITED;
	record->has_live = true;
	record->stack = cursor_varint(in);
	cursor_copy(in, record->origin, sizeof record->origin);
	wrong = get_tally(in, wire_is_sampled(schema, record), &record->live);
	return in->failed ? cut_short : wrong;
}

static const char *get_idle(struct cursor *in, const struct wire_schema *schema,
			    struct record *record)
{
	const char *wrong;
	uint64_t step;

	record->has_live = true;
	record->stack = cursor_varint(in);
	if ((step = cursor_varint(in)) > IDLE_STEP_COUNT)
		return "idle bytes have a step above 8";
	record->memory = (enum memory_kind)(MEMORY_UNJUDGED + step);
	wrong = get_tally(in, wire_is_sampled(schema, record), &record->live);
	return in->failed ? cut_short : wrong;
}

static const char *get_status(struct cursor *in, struct wire_status *status)
{
	uint64_t ending = cursor_varint(in);

	if (ending > WIRE_GONE)
		return "a batch has an ending that this daemon lacks";
	status->ending = (enum wire_ending)ending;
	status->exit_status = get_optional(in);
	status->dropped = get_counter(in);
	status->gaps = in->left ? get_counter(in) : 0;
	return in->failed ? cut_short : NULL;
}

static const char *get_stats(struct cursor *in, struct stats *stats)
{
	struct coder coder = {.in = *in};

	code_stats(&coder, stats);
	return coder.in.failed ? "statistics are cut short, or have more than 53 size classes"
			       : NULL;
}

static const char *get_residency(struct cursor *in, struct residency *residency)
{
	struct coder coder = {.in = *in};

	code_residency(&coder, residency);
	return coder.in.failed ? "the figures of resident memory are cut short or too large" : NULL;
}

static const char *get_checks(struct cursor *in, struct record *record)
{
	record->stack = cursor_varint(in);
	record->checks.kind = get_counter(in);
	record->checks.count = get_counter(in);
	if (record->checks.kind >= CHECK_KIND_COUNT)
		return "a sanitizer check has a kind above 7";
	return in->failed ? cut_short : NULL;
}

static const char *get_peak(struct cursor *in, struct record *record)
{
	uint64_t part = cursor_varint(in);

	record->stack = cursor_varint(in);
	record->peak.time_ms = get_counter(in);
	record->peak.bytes = get_counter(in);
	cursor_copy(in, &record->peak.variance, sizeof record->peak.variance);
	if (in->failed)
		return cut_short;
	if (part < PEAK_HEIGHT || part > PEAK_STACK || !is_variance(record->peak.variance))
		return "a peak has an unknown part, or a variance that is none";
	record->peak_part = (enum peak_part)part;
	return NULL;
}

/* Reads a section about the whole batch, or skips one that this release does not know. */
static const char *get_other_section(struct cursor *in, uint64_t tag, struct wire_batch *batch)
{
	switch (tag) {
	case WIRE_SECTION_TOTALS:
		batch->is_totals = true;
		return NULL;
	case WIRE_SECTION_STATUS:
		batch->has_status = true;
		return get_status(in, &batch->status);
	case WIRE_SECTION_STATS:
		batch->status.has_stats = true;
		return get_stats(in, &batch->status.stats);
	case WIRE_SECTION_RESIDENCY:
		batch->status.has_residency = true;
		return get_residency(in, &batch->status.residency);
	case WIRE_SECTION_DIGEST:
		batch->digest = cursor_take(in, WIRE_DIGEST_SIZE);
		return in->failed ? cut_short : NULL;
	default:
		return NULL;
	}
}

const char *wire_next_record(struct wire_batch *batch, const struct wire_schema *schema,
			     struct record *record, bool *found)
{
	const char *wrong = NULL;

	*found = false;
	while (batch->sections.left && !wrong && !*found) {
		uint64_t tag = cursor_varint(&batch->sections);
		struct cursor in = cursor_over(cursor_sized(&batch->sections));

		if (batch->sections.failed)
			return cut_short;
		*found = tag == WIRE_SECTION_RECORD || tag == WIRE_SECTION_CHECKS ||
			 tag == WIRE_SECTION_PEAK ||
			 (tag >= WIRE_SECTION_MAPPINGS && tag <= WIRE_SECTION_IDLE);
		if (tag == WIRE_SECTION_MAPPINGS)
			record->memory = MEMORY_MMAP;
		if (tag == WIRE_SECTION_WATCHED)
			record->memory = MEMORY_WATCHED;
		if (tag == WIRE_SECTION_RECORD || tag == WIRE_SECTION_MAPPINGS ||
		    tag == WIRE_SECTION_WATCHED)
			wrong = get_record(&in, schema, record);
		else if (tag == WIRE_SECTION_IDLE)
			wrong = get_idle(&in, schema, record);
		else if (tag == WIRE_SECTION_INHERITED)
			wrong = get_inherited(&in, schema, record);
		else if (tag == WIRE_SECTION_CHECKS)
			wrong = get_checks(&in, record);
		else if (tag == WIRE_SECTION_PEAK)
			wrong = get_peak(&in, record);
		else
			wrong = get_other_section(&in, tag, batch);
	}
	if (*found)
		record->freed.reported_ms = record->held.reported_ms = batch->time_ms;
	return wrong;
}

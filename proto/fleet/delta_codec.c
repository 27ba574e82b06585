/* docs/fleet-protocol.md defines these bytes. Outboxes hold them too, across upgrades. */
#include "proto/base/coder.h"
#include "proto/base/units.h"
#include "proto/fleet/rows.h"

/* A stored text spells an invalid byte with four characters, and JSON a control with six. */
#define MAX_NAME ((size_t)4 * WIRE_MAX_NAME)
#define MAX_LABELS ((size_t)WIRE_MAX_LABELS * 2 * (6 * WIRE_MAX_NAME + 4))
#define MAX_PROGRAM ((size_t)4 * WIRE_MAX_PATH)

enum section {
	SECTION_SERIES = 1,
	SECTION_PROCESS = 2,
	SECTION_ROWS = 3,
	SECTION_LOCATIONS = 4,
};

struct decoding {
	struct delta *delta;
	struct buf series, processes; /* size_t: their indexes in the delta */
};

static void code_series(struct coder *coder, struct delta_series *series)
{
	series->service = code_text(coder, series->service, MAX_NAME);
	series->host = code_text(coder, series->host, MAX_NAME);
	series->build_id = code_text(coder, series->build_id, (size_t)2 * WIRE_MAX_BUILD_ID);
	series->labels = code_text(coder, series->labels, MAX_LABELS);
	series->uid = code_within(coder, series->uid, 0, UINT32_MAX);
	series->sample_bytes = code_count(coder, series->sample_bytes);
	series->fields = code_count(coder, series->fields);
	series->histograms = code_flag(coder, series->histograms);
	series->imported = code_flag(coder, series->imported);
}

static void code_stats(struct coder *coder, struct stats *stats)
{
	size_t count = (size_t)code_within(coder, STATS_FIELD_COUNT, 0, WIRE_MAX_SCHEMA);

	for (size_t i = 0; i < STATS_FIELD_COUNT; i++)
		stats->field[i] = i < count ? code_optional(coder, stats->field[i]) : UNKNOWN;
	for (; count > STATS_FIELD_COUNT; count--)
		code_bits(coder, 0);
	stats->class_count =
		(size_t)code_within(coder, (int64_t)stats->class_count, 0, STATS_CLASS_COUNT);
	for (size_t i = 0; i < stats->class_count; i++)
		stats->by_class[i] = code_count(coder, stats->by_class[i]);
}

static void code_process(struct coder *coder, struct delta_process *process)
{
	struct slice token = code_bytes(coder, (struct slice){process->key, sizeof process->key},
					sizeof process->key);

	if (token.size == sizeof process->key)
		memmove(process->key, token.data, token.size);
	else
		cursor_fail(&coder->in);
	process->series = (size_t)code_count(coder, (int64_t)process->series);
	process->program = (char *)code_text(coder, process->program, MAX_PROGRAM);
	process->pid = code_optional(coder, process->pid);
	process->started_ms = code_within(coder, process->started_ms, 0, TIME_MAX_MS);
	process->reported_ms = code_within(coder, process->reported_ms, 0, TIME_MAX_MS);
	process->ended_ms = code_within(coder, process->ended_ms, UNKNOWN, TIME_MAX_MS);
	process->state = code_within(coder, process->state, 0, DELTA_STATE_COUNT - 1);
	process->exit_status = code_optional(coder, process->exit_status);
	process->batch = code_count(coder, process->batch);
	process->dropped = code_count(coder, process->dropped);
	process->starts_afresh = code_flag(coder, process->starts_afresh);
	if ((process->has_stats = code_flag(coder, process->has_stats)))
		code_stats(coder, &process->stats);
	if (coder->out ? process->gaps != 0 : coder->in.left != 0)
		process->gaps = code_count(coder, process->gaps);
}

void delta_encode(struct buf *out, const struct delta *delta)
{
	struct buf content = {0};
	struct coder coder = {.out = &content};

	TABLE_FOREACH (struct delta_series, series, &delta->series) {
		code_series(&coder, series);
		section_put(out, SECTION_SERIES, &content);
	}
	TABLE_FOREACH (struct delta_process, process, &delta->processes) {
		code_process(&coder, process);
		section_put(out, SECTION_PROCESS, &content);
	}
	if (delta->rows.count) {
		rows_encode(&content, delta);
		section_put(out, SECTION_ROWS, &content);
	}
	for (size_t i = 0; i < BUF_COUNT(&delta->locations, int64_t); i++)
		code_count(&coder, BUF_ITEMS(&delta->locations, int64_t)[i]);
	if (delta->locations.size)
		section_put(out, SECTION_LOCATIONS, &content);
	out->failed |= delta->failed || coder.in.failed;
	buf_free(&content);
}

static bool note_index(struct buf *indexes, size_t index)
{
	return BUF_COUNT(indexes, size_t) < DELTA_MAX_WEIGHT &&
	       buf_push(indexes, &index, sizeof index);
}

static bool decode_series(struct decoding *decoding, struct coder *coder)
{
	struct delta_series series = {0};

	code_series(coder, &series);
	return series.service[0] && series.host[0] &&
	       note_index(&decoding->series, delta_add_series(decoding->delta, &series));
}

static bool decode_process(struct decoding *decoding, struct coder *coder)
{
	struct delta_process process = {0};

	code_process(coder, &process);
	if (process.series >= BUF_COUNT(&decoding->series, size_t))
		return false;
	process.series = BUF_ITEMS(&decoding->series, size_t)[process.series];
	return note_index(&decoding->processes, delta_add_process(decoding->delta, &process));
}

static bool decode_section(struct decoding *decoding, uint64_t tag, struct coder *coder)
{
	switch (tag) {
	case SECTION_SERIES:
		return decode_series(decoding, coder);
	case SECTION_PROCESS:
		return decode_process(decoding, coder);
	case SECTION_ROWS:
		return rows_decode(decoding->delta, coder->in, &decoding->series,
				   &decoding->processes);
	case SECTION_LOCATIONS:
		while (coder->in.left && decoding->delta->weight <= DELTA_MAX_WEIGHT)
			delta_add_location(decoding->delta, code_count(coder, 0));
		return true;
	default:
		return true;
	}
}

const char *delta_decode(struct delta *delta, struct slice bytes)
{
	struct decoding decoding = {.delta = delta};
	struct cursor in = cursor_over(bytes);
	bool is_valid = true;
	struct coder coder;
	uint64_t tag;

	while (is_valid && !delta->failed && delta->weight <= DELTA_MAX_WEIGHT &&
	       section_next(&in, &tag, &coder))
		is_valid = decode_section(&decoding, tag, &coder) && !coder.in.failed;
	delta->failed |= decoding.series.failed || decoding.processes.failed;
	buf_free(&decoding.series);
	buf_free(&decoding.processes);
	if (delta->failed)
		return "out of memory";
	if (delta->weight > DELTA_MAX_WEIGHT)
		return "it has more than 65536 rows";
	return is_valid && !in.failed ? NULL : "it is malformed";
}

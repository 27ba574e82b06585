/* docs/fleet-protocol.md defines these bytes. Outboxes hold them too, across upgrades. */
#include "proto/base/coder.h"
#include "proto/fleet/rows.h"

/* The first release had this many fields of a process. Later ones follow the statistics. */
#define FIRST_PROCESS_FIELDS 9

enum section {
	SECTION_SERIES = 1,
	SECTION_PROCESS = 2,
	SECTION_ROWS = 3,
	SECTION_LOCATIONS = 4,
	SECTION_PEAKS = 16,
	SECTION_RESIDENCY = 20,
	/* Plus a kind of memory other than the heap. A collector that lacks the kind skips its
	 * rows. */
	SECTION_OTHER_ROWS = 24,
};

struct decoding {
	struct delta *delta;
	struct buf series, processes; /* size_t: their indexes in the delta */
};

static void code_process(struct coder *coder, struct delta_process *process)
{
	struct slice token = code_bytes(coder, (struct slice){process->key, sizeof process->key},
					sizeof process->key);

	if (token.size == sizeof process->key)
		memmove(process->key, token.data, token.size);
	else
		cursor_fail(&coder->in);
	process->series = (size_t)code_count(coder, (int64_t)process->series);
	fields_code(coder, (struct fields){process_fields.all, FIRST_PROCESS_FIELDS},
		    &process->info);
	process->starts_afresh = code_flag(coder, process->starts_afresh);
	if ((process->has_stats = code_flag(coder, process->has_stats)))
		code_stats(coder, &process->stats);
	for (size_t i = FIRST_PROCESS_FIELDS;
	     i < process_fields.count && (coder->out || coder->in.left); i++)
		fields_code(coder, (struct fields){process_fields.all + i, 1}, &process->info);
}

static void code_peak(struct coder *coder, struct delta_peak *peak)
{
	peak->key.process = code_count(coder, peak->key.process);
	peak->key.context = code_count(coder, peak->key.context);
	peak->peak.time_ms = code_within(coder, peak->peak.time_ms, 0, TIME_MAX_MS);
	peak->key.start_ms = peak->peak.time_ms -
			     code_within(coder, peak->peak.time_ms - peak->key.start_ms, 0, DAY_MS);
	peak->peak.bytes = code_count(coder, peak->peak.bytes);
	peak->peak.variance = code_variance(coder, peak->peak.variance);
}

static void code_delta_residency(struct coder *coder, struct delta_residency *each)
{
	each->key.process = code_count(coder, each->key.process);
	each->time_ms = code_within(coder, each->time_ms, 0, TIME_MAX_MS);
	code_residency(coder, &each->residency);
}

void delta_encode(struct buf *out, const struct delta *delta)
{
	struct buf content = {0};
	struct coder coder = {.out = &content};

	if ((out->failed |= delta->failed))
		return;
	unsigned kinds = 0;

	TABLE_FOREACH (struct delta_series, series, &delta->series) {
		fields_code(&coder, series_fields, &series->series);
		section_put(out, SECTION_SERIES, &content);
	}
	TABLE_FOREACH (struct delta_process, process, &delta->processes) {
		code_process(&coder, process);
		section_put(out, SECTION_PROCESS, &content);
	}
	TABLE_FOREACH (struct delta_residency, each, &delta->residencies) {
		code_delta_residency(&coder, each);
		section_put(out, SECTION_RESIDENCY, &content);
	}
	TABLE_FOREACH (struct delta_row, row, &delta->rows)
		kinds |= 1U << row->key.memory;
	for (enum memory_kind memory = 0; memory < MEMORY_KIND_COUNT; memory++) {
		if (!MEMORY_IS_IN(memory, kinds))
			continue;
		rows_encode(&content, delta, memory);
		if (content.size || content.failed)
			section_put(out,
				    memory ? SECTION_OTHER_ROWS + (unsigned)memory : SECTION_ROWS,
				    &content);
	}
	TABLE_FOREACH (struct delta_peak, peak, &delta->peaks)
		code_peak(&coder, peak);
	if (delta->peaks.count)
		section_put(out, SECTION_PEAKS, &content);
	for (size_t i = 0; i < BUF_COUNT(&delta->locations, int64_t); i++)
		code_count(&coder, BUF_ITEMS(&delta->locations, int64_t)[i]);
	if (delta->locations.size)
		section_put(out, SECTION_LOCATIONS, &content);
	out->failed |= coder.in.failed;
	buf_free(&content);
}

static bool note_index(struct buf *indexes, size_t index)
{
	return BUF_COUNT(indexes, size_t) < DELTA_MAX_WEIGHT &&
	       buf_push(indexes, &index, sizeof index);
}

static bool decode_series(struct decoding *decoding, struct coder *coder)
{
	struct series series = {0};

	fields_code(coder, series_fields, &series);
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

static bool decode_peaks(struct decoding *decoding, struct coder *coder)
{
	while (coder->in.left && decoding->delta->weight <= DELTA_MAX_WEIGHT) {
		struct delta_peak peak = {0};

		code_peak(coder, &peak);
		if ((size_t)peak.key.process >= BUF_COUNT(&decoding->processes, size_t))
			return false;
		peak.key.process =
			(int64_t)BUF_ITEMS(&decoding->processes, size_t)[peak.key.process];
		delta_add_peak(decoding->delta, &peak);
	}
	return true;
}

static bool decode_residency(struct decoding *decoding, struct coder *coder)
{
	struct delta_residency each = {0};

	code_delta_residency(coder, &each);
	if ((size_t)each.key.process >= BUF_COUNT(&decoding->processes, size_t))
		return false;
	delta_add_residency(decoding->delta,
			    BUF_ITEMS(&decoding->processes, size_t)[each.key.process], each.time_ms,
			    &each.residency);
	return true;
}

static bool decode_section(struct decoding *decoding, uint64_t tag, struct coder *coder)
{
	switch (tag) {
	case SECTION_SERIES:
		return decode_series(decoding, coder);
	case SECTION_PROCESS:
		return decode_process(decoding, coder);
	case SECTION_RESIDENCY:
		return decode_residency(decoding, coder);
	case SECTION_ROWS:
	case SECTION_OTHER_ROWS + (int)MEMORY_MMAP... SECTION_OTHER_ROWS + (int)MEMORY_KIND_COUNT -
		1:
		return rows_decode(
			decoding->delta, coder->in, &decoding->series, &decoding->processes,
			tag == SECTION_ROWS ? MEMORY_HEAP
					    : (enum memory_kind)(tag - SECTION_OTHER_ROWS));
	case SECTION_PEAKS:
		return decode_peaks(decoding, coder);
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

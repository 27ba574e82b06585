#include "proto/wire/shared_reader.h"

#include "proto/base/units.h"
#include "proto/model/totals.h"

#define WINDOW_BYTES (2 * SHARED_MAX_ENTRY_BYTES)
#define MAX_FIGURES_BYTES 4096
/* One part ends at whichever of these comes first. */
#define PART_RECORDS 1024
#define PART_BYTES ((size_t)1 << 20)
#define PART_TABLE_BYTES (4 * MEBIBYTE)
#define REREADS 8

static const char damaged[] = "a shared table is damaged";
static const char no_memory[] = "out of memory";

struct seen_context {
	int64_t changes, freed_samples;
};

struct sent_context {
	struct tally allocated;
	struct mib freed;
};

static bool is_time(int64_t ms)
{
	return ms >= 0 && ms <= TIME_MAX_MS;
}

const char *shared_read_header(struct shared_source source, struct shared_header *header)
{
	/* A first copy that has an ending may still lack its details. */
	if (!source.read(source.argument, 0, header, sizeof *header) ||
	    (header->ending && !source.read(source.argument, 0, header, sizeof *header)) ||
	    header->magic != SHARED_MAGIC)
		return "a file is not a shared table";
	if (header->version != SHARED_VERSION)
		return "this daemon reads shared tables of version 1 only";
	if (header->header_bytes < sizeof *header || header->used < header->header_bytes ||
	    header->used > SHARED_MAX_BYTES || header->figures_bytes % sizeof(uint64_t) ||
	    header->figures_bytes < sizeof(struct shared_figures) ||
	    header->figures_bytes > MAX_FIGURES_BYTES || header->interval_ms < 1 ||
	    header->interval_ms > HOUR_MS || header->ending < 0 || header->ending > WIRE_EXEC ||
	    header->exit_status < UNKNOWN || header->resident_bytes < UNKNOWN ||
	    (header->dropped | header->gaps) < 0 || !is_time(header->shared_age_ms) ||
	    !is_time(header->shared_wall_ms) || !is_time(header->changed_ms) ||
	    !is_time(header->ended_age_ms) || !is_time(header->ended_wall_ms))
		return damaged;
	return NULL;
}

/* Appends the message that an entry holds, if it is of this type. */
static const char *put_message(struct buf *out, struct slice content, enum wire_type type)
{
	struct cursor in = cursor_over(content);
	struct wire_message message;

	if (!content.data || wire_next_message(&in, &message) <= 0 || message.type != type)
		return damaged;
	buf_put(out, content.data, content.size - in.left);
	return out->failed ? no_memory : NULL;
}

/* Bytes of the table at the reading's offset, valid until the next call; or NULL. */
static const uint8_t *look_at(struct shared_reading *reading, size_t size)
{
	struct buf *window = &reading->window;
	int64_t left = reading->header.used - reading->offset;
	size_t wanted = (size_t)MIN(left, (int64_t)WINDOW_BYTES);

	if (reading->offset + (int64_t)size <= reading->window_start + (int64_t)window->size)
		return window->data + (reading->offset - reading->window_start);
	buf_truncate(window, 0);
	if (size > wanted || !buf_reserve(window, wanted) ||
	    !reading->source.read(reading->source.argument, reading->offset, window->data, wanted))
		return NULL;
	reading->window_start = reading->offset;
	window->size = wanted;
	return window->data;
}

static bool is_context(uint32_t kind)
{
	return kind == SHARED_CONTEXT || kind == SHARED_MAPPINGS || kind == SHARED_INHERITED;
}

/* The entry at the reading's offset. Of a kind that this release lacks, `content` stays empty. */
static const char *get_entry(struct shared_reading *reading, struct shared_entry *entry,
			     struct slice *content)
{
	const uint8_t *bytes = look_at(reading, sizeof *entry);

	*content = (struct slice){0};
	if (bytes) {
		memcpy(entry, bytes, sizeof *entry);
		if (!entry->bytes || entry->bytes % SHARED_ALIGNMENT ||
		    entry->bytes > reading->header.used - reading->offset)
			return damaged;
		if (entry->kind == SHARED_PADDING ||
		    (entry->kind > SHARED_CALLS && entry->kind != SHARED_PEAKS &&
		     !is_context(entry->kind)))
			return NULL;
		bytes = entry->bytes <= SHARED_MAX_ENTRY_BYTES ? look_at(reading, entry->bytes)
							       : NULL;
	}
	if (!bytes)
		return reading->window.failed ? no_memory : damaged;
	*content = (struct slice){bytes + sizeof *entry, entry->bytes - sizeof *entry};
	return NULL;
}

const char *shared_read_hello(struct shared_source source, const struct shared_header *header,
			      struct buf *out)
{
	struct shared_reading reading = {source, *header, .offset = header->header_bytes};
	struct shared_entry entry;
	struct slice content;
	const char *wrong = get_entry(&reading, &entry, &content);

	if (!wrong)
		wrong = put_message(out, content, WIRE_HELLO);
	shared_reading_free(&reading);
	return wrong;
}

/* The newer of a context's two copies that is whole. False if neither is. */
static bool pick_copy(const uint8_t *copies, size_t bytes, struct shared_figures *figures)
{
	bool found = false;

	for (const uint8_t *at = copies; at < copies + 2 * bytes; at += bytes) {
		struct shared_figures copy;

		memcpy(&copy, at, sizeof copy);
		if ((!found || copy.changes > figures->changes) &&
		    copy.checksum == shared_checksum(at, bytes)) {
			*figures = copy;
			found = true;
		}
	}
	return found;
}

static bool is_part_of(const struct tally *part, const struct tally *whole)
{
	return (part->count | part->bytes | part->samples) >= 0 && part->count <= whole->count &&
	       part->bytes <= whole->bytes && part->samples <= whole->samples;
}

static bool is_plausible(const struct shared_figures *figures)
{
	return is_part_of(&figures->live, &figures->allocated) && is_time(figures->oldest_ms) &&
	       is_time(figures->youngest_ms);
}

/* The sums are totals. The extremes are those of the blocks from the `first_new` one on. */
static void get_freed(const struct shared_figures *figures, int64_t first_new, struct mib *mib)
{
	struct shared_extremes extremes = figures->extremes[0];

	for (size_t i = 1; i < COUNT_OF(figures->extremes); i++)
		if (first_new < figures->extremes[i - 1].first)
			shared_extremes_add(&extremes, &figures->extremes[i]);
	mib->AllocCount = figures->allocated.count - figures->live.count;
	mib->TotalSize = figures->allocated.bytes - figures->live.bytes;
	mib->MinSize = extremes.min_size;
	mib->MaxSize = extremes.max_size;
	mib->AllocTimestamp = figures->last_alloc_ms;
	mib->DeallocTimestamp = figures->last_dealloc_ms;
	mib->TotalLifetime = figures->lifetime;
	mib->MinLifetime = extremes.min_lifetime;
	mib->MaxLifetime = extremes.max_lifetime;
	mib->AllocCpuId = figures->last_alloc_cpu;
	mib->DeallocCpuId = figures->last_dealloc_cpu;
	mib->NumMigratedCpu = figures->migrated;
	mib->NumLifetimeOverlaps = figures->overlaps;
	mib->NumSameAllocCpu = figures->same_alloc_cpu;
	mib->NumSameDeallocCpu = figures->same_dealloc_cpu;
}

/* The live blocks as if each were freed now, oldest first, on the CPU that allocated it. */
static void get_held(const struct shared_figures *figures, int64_t age_ms, struct mib *mib)
{
	const struct tally *live = &figures->live;
	int64_t now_ms = MAX(age_ms, figures->youngest_ms);
	bool is_one = live->samples == 1;

	mib->AllocCount = live->count;
	mib->TotalSize = live->bytes;
	mib->MinSize = is_one ? live->bytes / live->count : figures->min_size;
	mib->MaxSize = is_one ? mib->MinSize : figures->max_size;
	mib->AllocTimestamp = figures->youngest_ms;
	mib->DeallocTimestamp = now_ms;
	mib->TotalLifetime = saturate((uint64_t)live->count * (uint64_t)now_ms - figures->births);
	mib->MinLifetime = now_ms - figures->youngest_ms;
	mib->MaxLifetime = MAX(now_ms - figures->oldest_ms, 0);
	mib->AllocCpuId = mib->DeallocCpuId = figures->youngest_cpu;
	mib->NumLifetimeOverlaps =
		live->count - 1 + (figures->oldest_ms < figures->last_dealloc_ms);
	mib->NumSameAllocCpu = mib->NumSameDeallocCpu = figures->same_cpu;
}

static void put_stack(struct buf *out, uint64_t id, const struct shared_context *context,
		      const uint8_t *frames)
{
	struct wire_stack stack;

	stack.id = id;
	stack.cut = context->cut;
	stack.depth = context->depth;
	for (size_t i = 0; i < stack.depth; i++) {
		uint64_t frame;

		memcpy(&frame, frames + i * sizeof frame, sizeof frame);
		stack.frames[i].module = frame >> SHARED_ADDRESS_BITS;
		stack.frames[i].address = frame & (((uint64_t)1 << SHARED_ADDRESS_BITS) - 1);
	}
	wire_put_stack(out, &stack);
}

/* A busy context can change both copies while they are read. Returns whether it got a whole one. */
static bool get_figures(struct shared_reading *reading, const uint8_t *copies,
			struct shared_figures *figures)
{
	size_t bytes = reading->header.figures_bytes;
	int64_t offset = reading->window_start + (copies - reading->window.data);

	for (int tries = 0; !pick_copy(copies, bytes, figures); tries++)
		if (tries == REREADS || !reading->source.read(reading->source.argument, offset,
							      (void *)copies, 2 * bytes))
			return false;
	return true;
}

/* Leaves in the record only what has not been sent. False without memory. */
static bool take_unsent(const struct shared_reading *reading, struct record *record)
{
	struct sent_context copy = {0}, *sent;

	while (BUF_COUNT(reading->sent, struct sent_context) < record->stack)
		if (!buf_push(reading->sent, &copy, sizeof copy))
			return false;
	sent = &BUF_ITEMS(reading->sent, struct sent_context)[record->stack - 1];
	copy = *sent;
	record->allocated = tally_take_new(&copy.allocated, &record->allocated);
	record->freed = mib_take_new(&copy.freed, &record->freed);
	if (reading->updates_sent)
		*sent = copy;
	return true;
}

/* A daemon that cannot take totals knows nothing of peaks either. */
static bool sends_peaks(const struct shared_reading *reading)
{
	return reading->header.flags & SHARED_KEEPS_PEAKS && !reading->is_relative;
}

/* Adds to *count if it has written a record. */
static const char *read_context(struct shared_reading *reading, enum shared_kind kind,
				struct slice content, struct buf *out, size_t *count)
{
	const size_t copies_at = offsetof(struct shared_context, copies);
	size_t frames_at = copies_at + 2 * (size_t)reading->header.figures_bytes;
	struct record record = {.stack = ++reading->contexts, .has_live = true};
	struct seen_context never = {0}, *seen = &never;
	struct shared_context context;
	struct shared_figures figures;
	size_t levels_at, peaks = 0;

	if (kind == SHARED_MAPPINGS)
		record.memory = MEMORY_MMAP;
	if (kind == SHARED_INHERITED) {
		record.memory = MEMORY_INHERITED;
		memcpy(record.origin, content.data, sizeof record.origin);
		content = (struct slice){content.data + sizeof record.origin,
					 content.size - sizeof record.origin};
	}
	memcpy(&context, content.data, copies_at);
	levels_at = frames_at + context.depth * sizeof context.frames[0];
	if (reading->contexts > SHARED_MAX_CONTEXTS || context.depth > WIRE_MAX_DEPTH ||
	    levels_at + (sends_peaks(reading) ? sizeof(struct shared_levels) : 0) > content.size)
		return damaged;
	if (reading->seen) {
		if (BUF_COUNT(reading->seen, struct seen_context) < reading->contexts &&
		    !buf_push(reading->seen, &never, sizeof never))
			return no_memory;
		seen = &BUF_ITEMS(reading->seen, struct seen_context)[reading->contexts - 1];
	}
	if (!get_figures(reading, content.data + copies_at, &figures)) {
		reading->met_a_change = true;
		return NULL;
	}
	if (!is_plausible(&figures))
		return damaged;
	reading->live_contexts += figures.live.count > 0;
	if (sends_peaks(reading) && record.memory == MEMORY_HEAP)
		peaks = peaks_read_context(&reading->peaks, record.stack, &figures.live,
					   content.data + levels_at, &reading->records);
	*count += peaks;
	if (figures.changes <= seen->changes && !(reading->repeats_live && figures.live.count)) {
		if (peaks)
			put_stack(out, record.stack, &context, content.data + frames_at);
		return NULL;
	}
	record.allocated = figures.allocated;
	record.live = figures.live;
	get_freed(&figures, seen->freed_samples, &record.freed);
	if (figures.live.count)
		get_held(&figures, reading->age_ms, &record.held);
	*seen = (struct seen_context){figures.changes,
				      figures.allocated.samples - figures.live.samples};
	if (reading->sent && !take_unsent(reading, &record))
		return no_memory;
	put_stack(out, record.stack, &context, content.data + frames_at);
	wire_put_record(&reading->records, &reading->schema, &record);
	++*count;
	return NULL;
}

static const char *read_entry(struct shared_reading *reading, struct buf *out, size_t *count)
{
	struct shared_entry entry;
	struct call_counts calls;
	struct slice content;
	const char *wrong = get_entry(reading, &entry, &content);

	if (wrong)
		return wrong;
	if (entry.kind == SHARED_MODULE && !reading->omits_modules) {
		wrong = put_message(out, content, WIRE_MODULE);
	} else if (is_context(entry.kind)) {
		wrong = read_context(reading, entry.kind, content, out, count);
	} else if (entry.kind == SHARED_PEAKS && sends_peaks(reading)) {
		if (!peaks_read_entry(&reading->peaks, content, reading->time_ms - reading->age_ms,
				      &reading->records))
			return damaged;
		*count += SHARED_PEAK_PERIODS;
	} else if (entry.kind == SHARED_CALLS) {
		if (content.size < sizeof calls)
			return damaged;
		memcpy(&calls, content.data, sizeof calls);
		call_counts_add(&reading->calls, &calls);
	}
	reading->offset += entry.bytes;
	return wrong;
}

struct residency shared_residency(const struct shared_header *header)
{
	struct residency residency = residency_of(header->resident_bytes);
	int64_t resident = residency.resident_bytes;

	/* The process may have been writing them, or may have died while it did. */
	if (header->peak_resident_bytes < resident || resident == UNKNOWN ||
	    (header->anonymous_bytes | header->file_bytes | header->swap_bytes) < 0 ||
	    header->file_bytes > resident - header->anonymous_bytes)
		return residency;
	residency.peak_resident_bytes = header->peak_resident_bytes;
	residency.anonymous_bytes = header->anonymous_bytes;
	residency.file_bytes = header->file_bytes;
	residency.shared_bytes = resident - header->anonymous_bytes - header->file_bytes;
	residency.swap_bytes = header->swap_bytes;
	return residency;
}

static void put_status(struct shared_reading *reading, struct buf *out)
{
	const struct shared_header *header = &reading->header;
	struct wire_status *status = &reading->status;

	status->exit_status = header->exit_status;
	status->dropped = header->dropped;
	status->gaps = header->gaps;
	if (reading->met_a_change && status->ending != WIRE_RUNNING)
		status->gaps |= GAP_UNREADABLE;
	status->has_stats = true;
	status->stats = stats_of_calls(header->flags & SHARED_KNOWS_CALLS ? &reading->calls : NULL,
				       header->flags & SHARED_KNOWS_FREES,
				       header->flags & SHARED_KNOWS_OVERHEAD);
	status->stats.resident_bytes = status->residency.resident_bytes;
	status->has_residency = status->residency.resident_bytes != UNKNOWN;
	wire_put_status(out, status);
}

const char *shared_read_some(struct shared_reading *reading, struct buf *out)
{
	size_t count = 0, out_end = out->size + PART_BYTES, start;
	int64_t table_end;
	const char *wrong;

	reading->offset = MAX(reading->offset, reading->header.header_bytes);
	table_end = MIN(reading->header.used, reading->offset + PART_TABLE_BYTES);
	buf_truncate(&reading->records, 0);
	reading->peaks.time_ms = reading->time_ms;
	reading->peaks.is_last = reading->status.ending != WIRE_RUNNING;
	while (reading->offset < table_end && count < PART_RECORDS && out->size < out_end)
		if ((wrong = read_entry(reading, out, &count)))
			return wrong;
	reading->is_done = reading->offset >= reading->header.used;
	if (reading->is_done && sends_peaks(reading))
		peaks_read_end(&reading->peaks, &reading->records);
	if (count || reading->is_done) {
		start = (reading->is_relative ? wire_begin_batch : wire_begin_totals)(
			out, ++reading->batch, reading->time_ms);
		buf_put(out, reading->records.data, reading->records.size);
		if (reading->is_done)
			put_status(reading, out);
		wire_end(out, start);
	}
	return out->failed || reading->records.failed ? no_memory : NULL;
}

void shared_reading_free(struct shared_reading *reading)
{
	buf_free(&reading->window);
	buf_free(&reading->records);
}

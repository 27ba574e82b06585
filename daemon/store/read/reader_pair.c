/*
 * Two files read as one, for `diff --file --base-file`. Each has a connection of its own. The base
 * file's series carry a mark, and its contexts and locations are numbered after all of the other's.
 */
#include <errno.h>
#include <stdlib.h>

#include "daemon/store/read/reader_source.h"

#define MARK ((int64_t)1 << 62) /* in a series' `fields` */
#define SHIFT (2 * PROFILE_FILE_MAX_ID)

/* One call to one of the two readers, and what it takes to translate the ids both ways. */
struct relay {
	struct reader *side;
	int64_t shift;
	struct scan scan;
	struct buf contexts;
	union {
		reading_visitor *reading;
		peak_visitor *peak;
	} visit;
	void *argument;
};

static bool is_of_base(const struct series *series)
{
	return series && series->fields & MARK;
}

static const struct series *series_in(struct series_set series)
{
	return series.count ? series.all : NULL;
}

static const struct series *series_behind(struct process_set processes)
{
	return processes.count ? processes.all->series : NULL;
}

static struct reader *side_of(struct reader *pair, bool is_base)
{
	if (!is_base)
		return pair;
	pair->base->db.memory = pair->db.memory;
	pair->base->deadline_ms = pair->deadline_ms;
	return pair->base;
}

static struct relay begin(struct reader *pair, const struct series *series, const struct scan *scan,
			  void *argument)
{
	struct relay relay = {side_of(pair, is_of_base(series)), is_of_base(series) ? SHIFT : 0,
			      .argument = argument};

	if (scan)
		relay.scan = *scan;
	for (size_t i = 0; scan && scan->contexts && i < BUF_COUNT(scan->contexts, int64_t); i++) {
		int64_t context = BUF_ITEMS(scan->contexts, int64_t)[i] - relay.shift;

		if (context >= 0)
			reader_push(pair, &relay.contexts, &context, sizeof context);
	}
	return relay;
}

static const struct scan *scan_of(struct relay *relay)
{
	if (relay->scan.contexts)
		relay->scan.contexts = &relay->contexts;
	return &relay->scan;
}

/* 0 stands for no context or location, in both files. */
static int64_t shifted(int64_t id, int64_t shift)
{
	return id > 0 && id <= PROFILE_FILE_MAX_ID ? id + shift : 0;
}

static void pass_reading(void *argument, const struct series *series, const struct reading *reading)
{
	const struct relay *relay = argument;
	struct reading passed = *reading;

	passed.context = shifted(reading->context, relay->shift);
	relay->visit.reading(relay->argument, series, &passed);
}

static void pass_peak(void *argument, const struct process *process, int64_t context,
		      const struct peak *peak)
{
	const struct relay *relay = argument;

	relay->visit.peak(relay->argument, process, shifted(context, relay->shift), peak);
}

/* Calls the local function on the right side, with `pass_reading` and the relay after these. */
#define RELAY_READINGS(function, series, scan, ...)                                      \
	do {                                                                             \
		struct relay relay = begin(pair, series, scan, argument);                \
		relay.visit.reading = visit;                                             \
		local_functions.function(relay.side, __VA_ARGS__, pass_reading, &relay); \
		buf_free(&relay.contexts);                                               \
	} while (0)

#define IN_RANGE(function)                                                                         \
	static void pair_##function(struct reader *pair, struct series_set series,                 \
				    const struct range *range, const struct scan *scan,            \
				    reading_visitor *visit, void *argument)                        \
	{                                                                                          \
		RELAY_READINGS(function, series_in(series), scan, series, range, scan_of(&relay)); \
	}
IN_RANGE(windows)
IN_RANGE(summed_live)
IN_RANGE(unfreed)

static void pair_ends(struct reader *pair, struct series_set series, const struct range *range,
		      reading_visitor *visit, void *argument)
{
	RELAY_READINGS(ends, series_in(series), NULL, series, range);
}

static void pair_live(struct reader *pair, struct process_set processes, const struct scan *scan,
		      reading_visitor *visit, void *argument)
{
	RELAY_READINGS(live, series_behind(processes), scan, processes, scan_of(&relay));
}

static void pair_levels(struct reader *pair, struct process_set processes, int64_t time_ms,
			const struct scan *scan, reading_visitor *visit, void *argument)
{
	RELAY_READINGS(levels, series_behind(processes), scan, processes, time_ms, scan_of(&relay));
}

static void pair_peaks(struct reader *pair, struct process_set processes, const struct range *range,
		       bool of_stacks, peak_visitor *visit, void *argument)
{
	struct relay relay = begin(pair, series_behind(processes), NULL, argument);

	relay.visit.peak = visit;
	local_peaks(relay.side, processes, range, of_stacks, pass_peak, &relay);
}

static void pair_processes(struct reader *pair, struct series_set series, const struct range *range,
			   int64_t pid, enum process_choice choice, process_visitor *visit,
			   void *argument)
{
	local_functions.processes(side_of(pair, is_of_base(series_in(series))), series, range, pid,
				  choice, visit, argument);
}

static int64_t pair_first_ms(struct reader *pair, struct series_set series, int64_t resolution)
{
	return local_first_ms(side_of(pair, is_of_base(series_in(series))), series, resolution);
}

static void pair_series(struct reader *pair, const struct filter *filter, struct buf *out)
{
	local_functions.series(side_of(pair, filter->of_base_file), filter, out);
	for (size_t i = 0; i < BUF_COUNT(out, struct series); i++) {
		struct series *series = &BUF_ITEMS(out, struct series)[i];

		series->fields = (series->fields & ~MARK) | (filter->of_base_file ? MARK : 0);
	}
}

static void pair_resolutions(struct reader *pair, struct resolution resolutions[RESOLUTION_IDS])
{
	local_functions.resolutions(side_of(pair, pair->is_at_base), resolutions);
}

static void pair_hosts(struct reader *pair, bool with_gaps_only, host_visitor *visit,
		       void *argument)
{
	local_functions.hosts(side_of(pair, pair->is_at_base), with_gaps_only, visit, argument);
}

static void pair_context(struct reader *pair, int64_t handle, struct stored_context *context)
{
	int64_t shift = handle > SHIFT ? SHIFT : 0;

	local_context(side_of(pair, shift), handle - shift, context);
	for (size_t i = 0; i < context->depth; i++)
		context->locations[i] = shifted(context->locations[i], shift);
}

static void pair_context_id(struct reader *pair, int64_t handle, char id[CONTEXT_ID_SIZE])
{
	int64_t shift = handle > SHIFT ? SHIFT : 0;

	local_context_id(side_of(pair, shift), handle - shift, id);
}

static void pair_load_location(struct reader *pair, int64_t id)
{
	const struct stored_location *location;

	if (id <= SHIFT) {
		local_load_location(pair, id);
		return;
	}
	location = reader_location(side_of(pair, true), id - SHIFT);
	for (size_t i = 0; i < location->count; i++)
		reader_add_frame(pair, location->frames[i]);
	reader_add_location(pair, id, *location);
}

static void pair_end(struct reader *pair)
{
	struct problem problem;

	if (reader_end(pair->base, &problem) < 0)
		reader_fail(pair, &problem);
}

static void pair_close(struct reader *pair)
{
	reader_close(pair->base);
	free(pair->base);
}

/* The functions that are not named here are those that no comparison calls. */
static const struct reading_functions *pair_functions(void)
{
	static struct reading_functions functions;

	if (functions.close)
		return &functions;
	functions = local_functions;
#define X(name) functions.name = pair_##name
	X(resolutions), X(series), X(first_ms), X(windows), X(summed_live), X(unfreed), X(ends);
	X(peaks), X(processes), X(live), X(levels), X(hosts), X(context_id), X(context);
	X(load_location), X(end), X(close);
#undef X
	return &functions;
}

int reader_add_base_file(struct reader *reader, const struct profile_file *file,
			 struct problem *problem)
{
	struct reader *base = malloc(sizeof *base);
	int rc = base ? reader_open_file(base, file, reader->cancelled, problem)
		      : problem_set(problem, -ENOMEM, "out of memory");

	if (rc < 0) {
		free(base);
		return rc;
	}
	reader->base = base;
	reader->usual = pair_functions();
	reader->end_ms = MAX(reader->end_ms, base->end_ms);
	return 0;
}

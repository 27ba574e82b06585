#include "daemon/query/engine/sides.h"

#include <stdlib.h>

/* Spans that differ by less than this part count as equal. */
#define SPAN_TOLERANCE_PART 100

static size_t series_count(const struct scope *scope)
{
	return BUF_COUNT(&scope->series, struct series);
}

static bool has_series(const struct scope *scope, int64_t row)
{
	return series_set_find(series_set_of(&scope->series), row);
}

/* If one side includes the other, as in "the new build against all", compare with the rest. */
static void take_out_if_within(struct scope *larger, const struct scope *smaller)
{
	if (series_count(larger) <= series_count(smaller))
		return;
	SCOPE_FOREACH (series, smaller)
		if (!has_series(larger, series->row))
			return;
	scope_take_out(larger, smaller);
}

static int64_t end_of(const struct scope *scope, int64_t until_ms)
{
	int64_t now_ms = scope->report->request->now_ms;

	return until_ms == UNKNOWN ? now_ms : MIN(until_ms, now_ms);
}

static bool asks_equal_spans(const struct scope *target, const struct scope *base)
{
	const struct filter *a = &target->filter, *b = &base->filter;

	return a->since_ms != UNKNOWN && b->since_ms != UNKNOWN && a->since_ms != b->since_ms &&
	       llabs((end_of(target, a->until_ms) - a->since_ms) -
		     (end_of(base, b->until_ms) - b->since_ms)) <
		       target->resolutions[RESOLUTION_FINEST].span_ms;
}

static void note_process(void *found, const struct process *process UNUSED)
{
	*(bool *)found = true;
}

static bool ran_before(const struct scope *scope, int64_t time_ms)
{
	struct range before = {.from_ms = MIN(scope->range.from_ms, time_ms - 1), .to_ms = time_ms};
	bool found = false;

	READ(processes, scope->report->reader, series_set_of(&scope->owners), &before,
	     scope->filter.pid, PROCESSES_ALL, note_process, &found);
	return found;
}

static bool can_cover(const struct scope *scope, int64_t from_ms, int64_t span_ms)
{
	struct range range = scope_cover(
		scope, &(struct filter){.since_ms = from_ms, .until_ms = from_ms + span_ms});

	return from_ms >= 0 && range.from_ms == from_ms &&
	       (range.to_ms == from_ms + span_ms ||
		from_ms + span_ms > scope->report->request->now_ms);
}

static void set_range(struct scope *scope, int64_t from_ms, int64_t span_ms)
{
	scope->filter.since_ms = from_ms;
	scope->filter.until_ms = from_ms + span_ms;
	scope->range = scope_cover(scope, &scope->filter);
}

/*
 * Gives both sides the same number of whole windows of one size, if they have such windows. The
 * open window is left out, unless it has all of the later side, or only levels are compared.
 */
static bool fit_to_windows(struct scope *earlier, struct scope *later, int64_t window_ms)
{
	const struct request *request = later->report->request;
	int64_t open_ms = window_start(request->now_ms, window_ms),
		from_ms = window_start(later->filter.since_ms, window_ms),
		to_ms = roundup(end_of(later, later->filter.until_ms), window_ms), earlier_ms;
	bool cuts = to_ms > open_ms && request_metric(request)->kind != METRIC_LEVEL &&
		    ran_before(later, open_ms);

	if (cuts) {
		to_ms = open_ms;
		from_ms = MIN(from_ms, to_ms - window_ms);
	}
	to_ms = MAX(to_ms, from_ms + window_ms);
	earlier_ms = window_start(earlier->filter.since_ms, window_ms);
	if (earlier->filter.until_ms != UNKNOWN &&
	    earlier->filter.until_ms <= later->filter.since_ms)
		earlier_ms = earlier->filter.until_ms == later->filter.since_ms
				     ? from_ms - (to_ms - from_ms)
				     : MIN(earlier_ms, from_ms - (to_ms - from_ms));
	if (!can_cover(later, from_ms, to_ms - from_ms) ||
	    !can_cover(earlier, earlier_ms, to_ms - from_ms))
		return false;
	set_range(later, from_ms, to_ms - from_ms);
	set_range(earlier, earlier_ms, to_ms - from_ms);
	return true;
}

/* Widening each side on its own would give one of them a window more than the other. */
static void equalize_spans(struct scope *target, struct scope *base)
{
	bool is_base_earlier = base->filter.since_ms < target->filter.since_ms;

	for (size_t i = RESOLUTION_FINEST; i < RESOLUTION_COUNT; i++)
		if (fit_to_windows(
			    is_base_earlier ? base : target, is_base_earlier ? target : base,
			    MAX(target->resolutions[i].span_ms, base->resolutions[i].span_ms)))
			return;
}

static bool compares_times(const struct request *request)
{
	return request->base_previous || request->base.since_ms != UNKNOWN ||
	       request->base.until_ms != UNKNOWN;
}

void sides_find(struct scope *target, struct scope *base, struct report *report)
{
	const struct request *request = report->request;
	struct filter base_filter = request_base_filter(request);

	scope_find(target, report, &request->filter);
	scope_find(base, report, &base_filter);
	if (request->base_file)
		return;
	if (!compares_times(request)) {
		take_out_if_within(target, base);
		take_out_if_within(base, target);
	} else if (asks_equal_spans(target, base)) {
		equalize_spans(target, base);
	}
}

void side_open(struct scope *scope, struct report *report)
{
	const struct request *request = report->request;
	struct scope other;

	if (!request_has_base(request)) {
		scope_open(scope, report, &request->filter);
		return;
	}
	sides_find(request->is_about_base ? &other : scope, request->is_about_base ? scope : &other,
		   report);
	scope_close(&other);
	scope_settle(scope);
}

bool sides_overlap(const struct scope *a, const struct scope *b)
{
	if (a->filter.of_base_file != b->filter.of_base_file ||
	    a->range.from_ms >= b->range.to_ms || b->range.from_ms >= a->range.to_ms)
		return false;
	SCOPE_FOREACH (series, a)
		if (has_series(b, series->row))
			return true;
	return false;
}

void sides_warn_of_spans(const struct scope *target, const struct scope *base)
{
	struct report *report = target->report;
	const struct request *request = report->request;
	int64_t target_ms = end_of(target, target->range.to_ms) - target->range.from_ms,
		base_ms = end_of(base, base->range.to_ms) - base->range.from_ms;

	if (compares_times(request) && !request->normalize &&
	    request_metric(request)->kind == METRIC_ADDS &&
	    llabs(target_ms - base_ms) > MAX(target_ms, base_ms) / SPAN_TOLERANCE_PART)
		report_warn(
			report,
			json_sprintf(
				"the base covers %s time than the target; --normalize makes up for that",
				base_ms > target_ms ? "more" : "less"));
}

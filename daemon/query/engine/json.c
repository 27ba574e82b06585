#include "daemon/query/engine/json.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "daemon/query/engine/empty.h"
#include "daemon/query/engine/idle.h"
#include "daemon/query/engine/moments.h"
#include "proto/base/text.h"
#include "proto/base/units.h"

json_t *optional_to_json(int64_t value)
{
	return value == UNKNOWN ? json_null() : json_integer(value);
}

json_t *optional_text_to_json(const char *text)
{
	return text ? json_string(text) : json_null();
}

json_t *time_to_json(int64_t ms)
{
	char text[TIME_TEXT_SIZE];

	if (ms == UNKNOWN)
		return json_null();
	format_time(text, ms);
	return json_string(text);
}

json_t *any_text_to_json(const char *text)
{
	char *valid = text_valid(slice_of_text(text));
	json_t *string = json_string(valid);

	free(valid);
	return string;
}

json_t *problem_to_json(const struct problem *problem)
{
	return json_pack("{so so}", "error", any_text_to_json(problem->cause), "hint",
			 problem->hint[0] ? any_text_to_json(problem->hint) : json_null());
}

json_t *group_to_json(const struct request *request)
{
	if (request->group == GROUP_LABEL)
		return json_sprintf("label:%s", request->group_label);
	return json_string(group_names[request->group]);
}

json_t *range_to_json(const struct range *range, int64_t now_ms)
{
	return json_pack("{so so}", "since",
			 time_to_json(range->from_ms ? range->from_ms : UNKNOWN), "until",
			 time_to_json(MAX(MIN(range->to_ms, now_ms), range->from_ms)));
}

static json_t *mib_to_json(const struct mib *mib)
{
	json_t *object, *histogram;

	if (mib_is_empty(mib))
		return json_null();
	object = json_object();
	for (size_t i = 0; i < MIB_FIELD_COUNT; i++)
		json_object_set_new(object, mib_fields[i].name, optional_to_json(mib->field[i]));
	histogram = mib->buckets ? json_array() : json_null();
	for (size_t i = 0; i < mib->buckets; i++)
		json_array_append_new(histogram, json_integer(mib->histogram[i]));
	json_object_set_new(object, "AccessHistogram", histogram);
	return object;
}

json_t *standard_error_to_json(double variance)
{
	return variance < 0 ? json_null() : json_integer(llround(fmin(sqrt(variance), 0x1p62)));
}

static bool was_read(const struct metric *metric, const struct figures *figures)
{
	if (metric == &metric_idle_bytes)
		return figures->idle.is_read;
	return !metric_is_of_moment(metric) || metric == figures->moment_metric;
}

static void add_values(json_t *object, const struct figures *figures, bool has_mibs)
{
	METRIC_FOREACH_BY_POSITION (metric)
		if ((has_mibs || !metric->needs_mibs) && was_read(metric, figures))
			json_object_set_new(object, metric->key,
					    optional_to_json(metric_value(metric, figures)));
	if (figures->idle.is_read)
		json_object_set_new(object, "idle_unknown_bytes",
				    json_integer(figures->idle.unknown_bytes));
}

static void add_errors(json_t *object, const struct figures *figures)
{
	json_t *errors = json_object();

	METRIC_FOREACH_BY_POSITION (metric) {
		struct measurement measured = metric->read(figures);

		if (!metric->needs_mibs && was_read(metric, figures))
			json_object_set_new(errors, metric->key,
					    measured.amount == UNKNOWN
						    ? json_null()
						    : standard_error_to_json(measured.variance));
	}
	json_object_set_new(object, "standard_error", errors);
}

void answer_add_figures(json_t *object, const struct figures *figures)
{
	add_values(object, figures, false);
	add_errors(object, figures);
}

json_t *figure_to_json(double value)
{
	if (!isfinite(value))
		return json_null();
	return value == floor(value) && fabs(value) < 0x1p63 ? json_integer((json_int_t)value)
							     : json_real(value);
}

static void add_inherited(json_t *object, const struct sums *sums, const struct sum *sum)
{
	if (sums->total.inherited_bytes)
		json_object_set_new(object, "inherited_bytes", json_integer(sum->inherited_bytes));
}

json_t *row_to_json(const struct sums *sums, const struct full_row *row)
{
	const struct figures *figures = &row->sum.figures;
	enum mib_class class =
		mib_classify(&row->measured, &sums->scope->report->request->thresholds);
	json_t *object = json_object();

	json_object_set_new(object, sums->keys.group == GROUP_STACK ? "id" : "key",
			    optional_text_to_json(row->sum.name));
	if (sums->keys.group == GROUP_FUNCTION && row->sum.name &&
	    sums->scope->report->rows.labels_frames) {
		struct stacks *stacks = &sums->scope->report->stacks;

		json_object_set_new(
			object, "label",
			json_string(stacks_label(stacks, stacks_intern(stacks, row->sum.name))));
	}
	if (row->sum.caller && !sums->scope->report->request->csv)
		json_object_update_new(object,
				       json_pack("{ss sb}", "caller", row->sum.caller,
						 "has_other_callers", row->sum.has_other_callers));
	add_values(object, figures, true);
	add_inherited(object, sums, &row->sum);
	json_object_set_new(object, "samples",
			    json_integer(figures->has_allocated ? figures->allocated.samples
								: figures->live.samples));
	add_errors(object, figures);
	json_object_set_new(object, "class", optional_text_to_json(mib_class_name(class)));
	json_object_set_new(object, "mib", mib_to_json(&row->mib));
	return object;
}

void answer_put_row(const struct sums *sums, const struct full_row *row, json_t *more)
{
	struct report *report = sums->scope->report;
	json_t *object = row_to_json(sums, row);

	if (sums->keys.group == GROUP_STACK) {
		rows_put_with_stack(report, object, row->sum.context, more);
		return;
	}
	json_object_update_new(object, more);
	rows_put(report, object);
}

json_t *warnings_to_json(const struct report *report, int64_t dropped)
{
	const struct flaws *flaws = &report->stacks.flaws;
	json_t *warnings = json_array();

	if (dropped)
		json_array_append_new(warnings,
				      json_sprintf("%" PRId64 " allocations are missing: their "
						   "processes had no room to record them",
						   dropped));
	if (report->saw_gap)
		json_array_append_new(
			warnings,
			json_string(
				"some batches of this time never arrived, so figures may be too low; see 'memprofctl hosts'"));
	flaws_warn_of_stacks(flaws, warnings);
	if (report->reader->saw_pending)
		json_array_append_new(
			warnings,
			json_string("some symbols are still being looked up; ask again shortly"));
	else
		flaws_warn_of_symbols(flaws, warnings);
	return warnings;
}

void answer_add_totals(json_t *result, const struct sums *sums)
{
	const struct scope *scope = sums->scope;
	json_t *total = json_object();

	add_values(total, &sums->total.figures, false);
	add_inherited(total, sums, &sums->total);
	if (scope->memory != MEMORY_HEAP)
		json_object_set_new(result, "kind", json_string(memory_kind_names[scope->memory]));
	json_object_set_new(result, "range",
			    range_to_json(&scope->range, scope->report->request->now_ms));
	json_object_set_new(result, "total", total);
	add_errors(result, &sums->total.figures);
	if (sums->total.figures.idle.is_read)
		json_object_set_new(result, "idle_for",
				    json_integer(idle_for_ms(scope->report->request)));
	if (scope->moment_metric == &metric_peak_bytes)
		json_object_set_new(result, "peak", peaks_to_json(sums));
}

void answer_add_summary(const struct sums *sums, bool has_matches)
{
	struct report *report = sums->scope->report;

	answer_add_totals(report->result, sums);
	json_object_set_new(report->result, "warnings",
			    warnings_to_json(report, sums->scope->dropped));
	if (!has_matches)
		empty_add(report, &sums->scope->filter);
}

int json_order_processes(json_t *left, json_t *right)
{
	static const char *const keys[] = {"host", "service", "pid", "since"};
	int order = 0;

	for (size_t i = 0; i < COUNT_OF(keys) && !order; i++) {
		json_t *a = json_object_get(left, keys[i]), *b = json_object_get(right, keys[i]);

		order = json_is_string(a) && json_is_string(b)
				? strcmp(json_string_value(a), json_string_value(b))
				: ORDER(json_integer_value(a), json_integer_value(b));
	}
	return order;
}

json_t *json_keys_of(json_t *set)
{
	json_t *list = json_array(), *unused;
	const char *key;

	json_object_foreach (set, key, unused)
		json_array_append_new(list, json_string(key));
	json_decref(set);
	return list;
}

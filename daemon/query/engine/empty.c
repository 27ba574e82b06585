#include "daemon/query/engine/empty.h"

#include <errno.h>
#include <inttypes.h>

#include "daemon/query/engine/json.h"
#include "proto/base/units.h"

#define MAX_CHOICES 12

struct inquiry {
	struct report *report;
	struct filter filter; /* the parts of the request's filter that are known to match */
	struct problem *why;
};

struct span {
	size_t processes;
	int64_t last_ms;
};

static void add_label_choices(json_t *choices, const struct series *series, struct slice only_key)
{
	json_t *labels = json_loads(series->labels, 0, NULL), *value;
	const char *key;

	json_object_foreach (labels, key, value) {
		json_t *pair = json_sprintf("%s=%s", key, json_string_value(value));

		if (!only_key.size || slice_equal(only_key, slice_of_text(key)))
			json_object_set_new(choices, json_string_value(pair), json_null());
		json_decref(pair);
	}
	json_decref(labels);
}

/* The values that the parameter has among the series, as the keys of an object. */
static json_t *choices_of(const struct scope *scope, const char *name, struct slice label_key)
{
	json_t *choices = json_object();

	for (size_t i = 0; i < BUF_COUNT(&scope->matching, struct series); i++) {
		const struct series *series = series_set_of(&scope->matching).all + i;
		char text[24];
		const char *value = strcmp(name, "service") == 0 ? series->service : series->host;

		if (strcmp(name, "label") == 0) {
			add_label_choices(choices, series, label_key);
			continue;
		}
		if (strcmp(name, "uid") == 0) {
			snprintf(text, sizeof text, "%" PRId64, series->uid);
			value = text;
		} else if (strcmp(name, "build") == 0) {
			snprintf(text, sizeof text, "%.12s", series->build_id);
			value = text;
		}
		if (value[0])
			json_object_set_new(choices, value, json_null());
	}
	return choices;
}

static void hint_choices(const struct inquiry *inquiry, const char *name, const char *value)
{
	struct buf list = {0};
	struct scope scope;
	json_t *choices, *unused;
	const char *choice;
	size_t count;

	scope_find(&scope, inquiry->report, &inquiry->filter);
	choices = choices_of(&scope, name, filter_label(value).key);
	if (!json_object_size(choices)) {
		json_decref(choices);
		choices = choices_of(&scope, name, (struct slice){0});
	}
	count = json_object_size(choices);
	for (size_t i = 0; i < MIN(count, MAX_CHOICES); i++) {
		const char *least = NULL;

		json_object_foreach (choices, choice, unused)
			least = least && strverscmp(least, choice) < 0 ? least : choice;
		buf_printf(&list, "%s%s", list.size ? ", " : "", least);
		json_object_del(choices, least);
	}
	if (count)
		problem_hint(inquiry->why, "the choices are %s%s", buf_text(&list),
			     count > MAX_CHOICES ? ", and more" : "");
	else
		problem_hint(inquiry->why, "those profiles have no %s; leave it out", name);
	buf_free(&list);
	json_decref(choices);
	scope_close(&scope);
}

static size_t count_series(struct report *report, const struct filter *filter)
{
	struct buf series = {0};
	size_t count;

	reader_series(report->reader, filter, &series);
	count = BUF_COUNT(&series, struct series);
	reader_free_series(&series);
	return count;
}

/* Adds one more part of the filter. Returns true, with the reason, if then no series matches. */
static bool leaves_none(struct inquiry *inquiry, const struct filter *next, const char *name,
			const char *value)
{
	if (!value || count_series(inquiry->report, next)) {
		inquiry->filter = *next;
		return false;
	}
	problem_describe(inquiry->why, "no profile matches --%s %.200s%s", name, value,
			 filter_is_all(&inquiry->filter) ? ""
							 : " along with the rest of the filter");
	hint_choices(inquiry, name, value);
	return true;
}

static const char *blame_series(struct inquiry *inquiry, const struct filter *filter)
{
	struct filter next = inquiry->filter;
	char uid[24];

	snprintf(uid, sizeof uid, "%" PRId64, filter->uid);
	next.service = filter->service;
	if (leaves_none(inquiry, &next, "service", next.service))
		return "service";
	next.host = filter->host;
	if (leaves_none(inquiry, &next, "host", next.host))
		return "host";
	next.build = filter->build;
	if (leaves_none(inquiry, &next, "build", next.build))
		return "build";
	next.uid = filter->uid;
	if (leaves_none(inquiry, &next, "uid", next.uid == UNKNOWN ? NULL : uid))
		return "uid";
	for (size_t i = 0; i < filter->label_count; i++) {
		next.labels[next.label_count++] = filter->labels[i];
		if (leaves_none(inquiry, &next, "label", filter->labels[i]))
			return "label";
	}
	return NULL;
}

static void add_to_span(void *argument, const struct process *process)
{
	struct span *span = argument;

	span->processes++;
	span->last_ms = MAX(span->last_ms, process->reported_ms);
}

static struct span span_of(struct report *report, const struct filter *filter)
{
	struct span span = {0};
	struct scope scope;

	scope_open(&scope, report, filter);
	scope_processes(&scope, add_to_span, &span);
	scope_close(&scope);
	return span;
}

static void note_reading(void *found, const struct series *series UNUSED,
			 const struct reading *reading UNUSED)
{
	*(bool *)found = true;
}

/* Whether the filter matches any data, with the choice of stacks in `request`. */
static bool has_readings(struct report *report, const struct filter *filter,
			 const struct request *request)
{
	const struct request *own = report->request;
	struct scope scope;
	bool found = false;

	report->request = request;
	scope_open(&scope, report, filter);
	scope_read(&scope,
		   &(struct scan){.detail = DETAIL_NONE, .merges = MERGE_SERIES | MERGE_CONTEXTS},
		   note_reading, &found);
	scope_close(&scope);
	report->request = own;
	return found;
}

/* Takes the request's choices of stacks away one by one, and names the one that left none. */
static const char *blame_selection(struct report *report, const struct filter *filter,
				   struct request *request, struct problem *why)
{
	problem_hint(why, "leave that out, or widen the range");
	problem_describe(why, "none of these stacks keeps rising");
	request->rising = false;
	if (report->request->rising && has_readings(report, filter, request))
		return "rising";
	problem_describe(why, "none of these stacks is in that row");
	request->row.key = NULL;
	if (report->request->row.key && has_readings(report, filter, request))
		return "row";
	problem_describe(why, "none of these stacks goes through the frame that was zoomed to");
	request->zoom = NULL;
	if (report->request->zoom && has_readings(report, filter, request))
		return "zoom";
	for (size_t *count = &request->containing.count; *count;) {
		problem_describe(why,
				 "none of these stacks has a function with '%.200s' in its name",
				 request->containing.all[--*count]);
		if (has_readings(report, filter, request))
			return "containing";
	}
	problem_describe(why, "no stack has a function that matches --focus %.200s",
			 request->focus.count ? request->focus.all[0] : "");
	problem_hint(why, "a glob must match the whole name, so try '*PART*'");
	return "focus";
}

static const char *blame_stacks(struct report *report, const struct filter *filter,
				struct problem *why)
{
	struct request request = *report->request;
	const char *bound = request.min_lifetime_ms != UNKNOWN ? "min-lifetime" : "max-lifetime";

	if (has_readings(report, filter, &request)) {
		problem_describe(why, "the profiles that match have nothing for this report");
		problem_hint(why, "'memprofctl query' lists what they have");
		return NULL;
	}
	request.min_lifetime_ms = request.max_lifetime_ms = UNKNOWN;
	if (!has_readings(report, filter, &request))
		return blame_selection(report, filter, &request, why);
	problem_describe(why, "no context's mean lifetime is within --%s%s", bound,
			 MIN(report->request->min_lifetime_ms, report->request->max_lifetime_ms) !=
					 UNKNOWN
				 ? " and --max-lifetime"
				 : "");
	problem_hint(why, "'memprofctl query --by lifetime' lists them");
	return bound;
}

static bool lacks_kind(struct report *report, const struct filter *filter)
{
	struct scope scope;
	bool lacks;

	scope_find(&scope, report, filter);
	lacks = scope.lacks_kind;
	scope_close(&scope);
	return lacks;
}

const char *empty_explain(struct report *report, const struct filter *filter, struct problem *why)
{
	struct inquiry inquiry = {report, FILTER_ALL, why};
	char last[TIME_TEXT_SIZE];
	struct request plain;
	const char *name;
	struct span span;

	inquiry.filter.of_base_file = filter->of_base_file;
	if (!count_series(report, &inquiry.filter) && report->daemon->file) {
		problem_describe(why, "the file has no profile");
		problem_hint(why,
			     "a program that allocates little may have no samples, so run it "
			     "with --sample all; 'memprofctl doctor PROGRAM' finds other causes");
		return NULL;
	}
	if (!count_series(report, &inquiry.filter)) {
		problem_describe(why, "there are no profiles yet");
		problem_hint(why, "profile a program with 'memprofctl run -- COMMAND'");
		return NULL;
	}
	if ((name = blame_series(&inquiry, filter)))
		return name;
	if (lacks_kind(report, &inquiry.filter)) {
		problem_describe(why, "the profiles that match do not track mappings");
		problem_hint(
			why,
			"'memprofctl run' tracks them, except with 'memprofctl run --idle' and in builds that count accesses");
		return "kind";
	}
	inquiry.filter.pid = filter->pid;
	span = span_of(report, &inquiry.filter);
	if (filter->pid != UNKNOWN && !span.processes) {
		problem_describe(why, "no profiled process matches --pid %" PRId64, filter->pid);
		problem_hint(why, "'memprofctl processes' lists them");
		return "pid";
	}
	request_init(&plain, report->request->now_ms);
	if (has_readings(report, filter, &plain))
		return blame_stacks(report, filter, why);
	if (has_readings(report, &inquiry.filter, &plain)) {
		name = filter->since_ms > span.last_ms || filter->until_ms == UNKNOWN ? "since"
										      : "until";
		format_time(last, span.last_ms);
		problem_describe(why, "nothing was reported in the range that --%s selects", name);
		problem_hint(why, "widen the range; the last report is from %s", last);
		return name;
	}
	if (report->request->kind == MEMORY_MMAP) {
		problem_describe(why, "the processes that match have no mappings of their own");
		problem_hint(why, "those that malloc makes are counted as heap; leave --kind out");
		return "kind";
	}
	if (filter->pid != UNKNOWN && report->request->by != &metric_peak_bytes) {
		problem_describe(why, "the process held nothing at its last report");
		problem_hint(
			why,
			"--by peak-bytes shows what it held at its highest; if it allocates little, run it with --sample all");
		return NULL;
	}
	problem_describe(why, "the processes that match have reported no allocations");
	problem_hint(
		why,
		"a program that allocates little may have no samples; 'memprofctl run --sample all' records everything");
	return NULL;
}

void empty_set(struct report *report, const char *parameter, const char *reason, const char *hint)
{
	json_object_set_new(report->result, "empty",
			    json_pack("{ss? so so}", "filter", parameter, "reason",
				      any_text_to_json(reason), "hint", any_text_to_json(hint)));
}

void empty_add(struct report *report, const struct filter *filter)
{
	struct problem why;
	const char *name = empty_explain(report, filter, &why);

	empty_set(report, name, why.cause, why.hint);
}

int empty_refuse_export(struct report *report)
{
	struct problem why;

	empty_explain(report, &report->request->filter, &why);
	problem_describe(report->problem, "nothing to export: %.480s", why.cause);
	problem_hint(report->problem, "%s", why.hint);
	return -ENOENT;
}

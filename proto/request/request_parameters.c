/* Each parameter of a report: its name, its help and its parser. */
#include "proto/request/request.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/model/idle.h"

#define LABEL_GROUP_PREFIX "label:"

/* Each stores a value in `field`. It returns NULL, or else describes what a valid value is. */
#define PARSER(name)                                                  \
	static const char *set_##name(void *field, const char *value, \
				      struct request *request UNUSED)

const char *const group_names[] = {"stack", "line",  "function", "module", "service",
				   "host",  "build", "label",	 NULL};

const char *const view_names[] = {"overview", "profile", "growth", "processes", NULL};

PARSER(text)
{
	char **text = field;

	if (!value[0])
		return "a value that is not empty";
	*text = text_valid(slice_of_text(value));
	return *text ? NULL : "a shorter value: memory ran out";
}

static bool copy_hex(char **field, const char *value, size_t most_digits)
{
	if (!text_is_hex(value) || strlen(value) > most_digits || set_text(field, value, NULL))
		return false;
	for (char *digit = *field; *digit; digit++)
		*digit = (char)tolower((unsigned char)*digit);
	return true;
}

static int index_of(const char *const *names, const char *value)
{
	for (int i = 0; names[i]; i++)
		if (strcmp(names[i], value) == 0)
			return i;
	return -1;
}

PARSER(build)
{
	return copy_hex(field, value, (size_t)2 * WIRE_MAX_BUILD_ID)
		       ? NULL
		       : "a build id or its first hex digits";
}

PARSER(id)
{
	if (copy_hex(field, value, 16))
		return NULL;
	return field == &request->zoom
		       ? "the id of a node of the flame graph"
		       : "a context's id from 'memprofctl query', or its first hex digits";
}

PARSER(base_file)
{
	char **path = field;

	request->base.of_base_file = true;
	return value[0] && (*path = strdup(value)) ? NULL : "the name of a file";
}

PARSER(label)
{
	struct label_matcher matcher = filter_label(value);
	struct filter *filter = field;

	if (!matcher.key.size || !matcher.value)
		return "KEY=VALUE or KEY!=VALUE, where VALUE may be a glob such as 'eu-*'";
	if (filter->label_count == WIRE_MAX_LABELS)
		return "at most 32 labels";
	return set_text(&filter->labels[filter->label_count++], value, NULL);
}

PARSER(number)
{
	if (parse_count(value, field))
		return NULL;
	return field == &request->limit	       ? "a number of rows, or 0 for all"
	       : field == &request->filter.uid ? "a numeric user id"
					       : "a numeric process id";
}

PARSER(points)
{
	const int64_t *points = field;

	return parse_count(value, field) && *points && *points <= REQUEST_MAX_POINTS
		       ? NULL
		       : "a number from 1 to 10000";
}

PARSER(time)
{
	return parse_time(value, request->now_ms, field) ? NULL : TIME_FORMS;
}

PARSER(duration)
{
	return parse_duration(value, field) ? NULL : DURATION_FORMS;
}

PARSER(step)
{
	return parse_duration(value, field) && request->step_ms ? NULL : DURATION_FORMS;
}

PARSER(idle_time)
{
	const int64_t *ms = field;

	return parse_duration(value, field) && *ms && idle_step_for(*ms) < IDLE_STEP_COUNT
		       ? NULL
		       : "a duration up to a day; the stored steps are " IDLE_STEP_NAMES;
}

/* A bare number is in seconds, as clang takes it. */
PARSER(seconds)
{
	int64_t *ms = field;

	if (!parse_count(value, ms))
		return set_duration(ms, value, NULL);
	*ms = saturating_multiply(*ms, SECOND_MS);
	return NULL;
}

PARSER(metric)
{
	const struct metric *metric = metric_named(value);

	*(const struct metric **)field = metric ? metric : metrics[0];
	return metric ? NULL : "one of " METRIC_NAMES;
}

PARSER(group)
{
	size_t prefix = strlen(LABEL_GROUP_PREFIX);
	int group = index_of(group_names, value);

	if (strncmp(value, LABEL_GROUP_PREFIX, prefix) == 0 && value[prefix]) {
		request->group = GROUP_LABEL;
		return set_text(&request->group_label, value + prefix, NULL);
	}
	if (group < 0 || group == GROUP_LABEL)
		return "one of " GROUP_NAMES;
	*(enum group *)field = (enum group)group;
	return NULL;
}

PARSER(row)
{
	struct row_name *row = field;

	for (row->group = GROUP_STACK; row->group <= GROUP_MODULE; row->group++) {
		size_t size = strlen(group_names[row->group]);

		if (strncmp(value, group_names[row->group], size) != 0 || value[size] != ':')
			continue;
		if (row->group == GROUP_STACK ? copy_hex(&row->key, value + size + 1, 16)
					      : !set_text(&row->key, value + size + 1, NULL))
			return NULL;
	}
	return "line:, function: or module: and the key of such a row, or stack: and a context's id";
}

PARSER(side)
{
	*(bool *)field = strcmp(value, "base") == 0;
	return *(bool *)field || strcmp(value, "target") == 0 ? NULL : "target or base";
}

PARSER(view)
{
	int view = index_of(view_names, value);

	*(enum view *)field = (enum view)MAX(view, 0);
	return view < 0 ? "one of " VIEW_NAMES : NULL;
}

PARSER(kind)
{
	int kind = index_of(memory_kind_names, value);

	if (kind < 0)
		return "heap or mmap";
	*(enum memory_kind *)field = (enum memory_kind)kind;
	request->has_kind = true;
	return NULL;
}

PARSER(format)
{
	static const char *const names[] = {"memprof", "raw",	 "yaml", "text",
					    "pprof",   "folded", "svg",	 NULL};
	int format = index_of(names, value);

	if (format < 0)
		return "one of " FORMAT_NAMES;
	*(const char **)field = names[format];
	return NULL;
}

PARSER(density)
{
	float *density = field;
	char *end;

	*density = strtof(value, &end);
	if (!isdigit((unsigned char)value[value[0] == '.']) || *end || isinf(*density))
		return "accesses per byte per second, such as 0.05";
	return NULL;
}

PARSER(flag)
{
	bool *flag = field;

	*flag = strcmp(value, "false") != 0;
	return !*flag || !value[0] || strcmp(value, "true") == 0 ? NULL : "true or false";
}

PARSER(glob)
{
	struct globs *globs = field;

	if (!value[0] || !filter_glob_is_valid(value))
		return "a glob, in which * is any text, ? any character, [a-z] one of a set, and \\ "
		       "makes the next character literal, as in 'operator\\[]'";
	if (globs->count == REQUEST_MAX_GLOBS)
		return "at most 32 globs";
	return set_text(&globs->all[globs->count++], value, NULL);
}

PARSER(texts)
{
	struct globs *texts = field;

	if (texts->count == REQUEST_MAX_GLOBS)
		return "at most 32 texts";
	return set_text(&texts->all[texts->count++], value, NULL);
}

#define ONCE(parser, member) false, set_##parser, offsetof(struct request, member)
#define REPEATED(parser, member) true, set_##parser, offsetof(struct request, member)

const struct parameter request_parameters[] = {
	{"format", "FORMAT", "one of " FORMAT_NAMES, TAKES_FORMAT, ONCE(format, format)},
	{"terse", NULL, "with --format text, one line for each context", TAKES_FORMAT,
	 ONCE(flag, terse)},
	{"any-inlining", NULL,
	 "for clang: a larger profile, which also matches where it inlines more than the profiled build",
	 TAKES_FORMAT, ONCE(flag, any_inlining)},
	{"skip-wrappers", NULL, "leave wrappers out of the stacks, as the page does", TAKES_FORMAT,
	 ONCE(flag, skip_wrappers)},
	{"inverted", NULL, "turn the flame graph over: from the sites to their callers",
	 TAKES_FORMAT | TAKES_FLAME, ONCE(flag, inverted)},
	{"from-idle", NULL,
	 "tell what is cold by the idle time of 'run --idle', not by access counts",
	 TAKES_FROM_IDLE, ONCE(flag, from_idle)},
	{"service", "NAME", "only this service; NAME may be a glob", TAKES_SERIES,
	 ONCE(text, filter.service)},
	{"host", "NAME", "only this host; NAME may be a glob", TAKES_SERIES,
	 ONCE(text, filter.host)},
	{"build", "ID", "only programs whose build id starts with ID", TAKES_SERIES,
	 ONCE(build, filter.build)},
	{"label", "K=V",
	 "only with this label, or without it: K!=V; V may be a glob; repeat to require several",
	 TAKES_SERIES, REPEATED(label, filter)},
	{"uid", "N", "only this user's programs", TAKES_SERIES, ONCE(number, filter.uid)},
	{"kind", "KIND",
	 "heap, or mmap for the anonymous mappings that programs make themselves (default: heap)",
	 TAKES_KIND, ONCE(kind, kind)},
	{"pid", "N", "only this process; it has live figures only", TAKES_PID_AND_TIME,
	 ONCE(number, filter.pid)},
	{"since", "TIME", "from this time on: 5m (ago), RFC 3339 or Unix seconds",
	 TAKES_PID_AND_TIME, ONCE(time, filter.since_ms)},
	{"until", "TIME", "up to this time", TAKES_PID_AND_TIME, ONCE(time, filter.until_ms)},
	{"focus", "GLOB",
	 "only stacks with a matching function, module:GLOB or file:GLOB; repeat to allow several",
	 TAKES_STACKS, REPEATED(glob, focus)},
	{"containing", "TEXT",
	 "only stacks with a function that the page's search finds for TEXT; repeat to require several",
	 TAKES_STACKS, REPEATED(texts, containing)},
	{"row", "GROUP:KEY", "only the stacks in one row of --group, as in line:/src/a.c:12",
	 TAKES_STACKS, ONCE(row, row)},
	{"zoom", "ID", "only the stacks through one frame of the page's flame graph", TAKES_STACKS,
	 ONCE(id, zoom)},
	{"rising", NULL, "only the stacks that 'growth' lists", TAKES_STACKS, ONCE(flag, rising)},
	{"skip", "GLOB",
	 "charge matching functions, module:GLOB or file:GLOB to their callers; may be repeated",
	 TAKES_STACKS, REPEATED(glob, skip)},
	{"skip-containing", "TEXT",
	 "the same for the functions that the page's search finds for TEXT", TAKES_STACKS,
	 REPEATED(texts, skip_containing)},
	{"keep-wrappers", NULL,
	 "do not charge standard libraries, xmalloc and the like to their callers in sites, lines and functions",
	 TAKES_STACKS, ONCE(flag, keep_wrappers)},
	{"min-lifetime", "DUR", "only contexts whose blocks live at least this long on average",
	 TAKES_STACKS, ONCE(duration, min_lifetime_ms)},
	{"max-lifetime", "DUR", "only contexts whose blocks live at most this long on average",
	 TAKES_STACKS, ONCE(duration, max_lifetime_ms)},
	{"by", "METRIC", "one of " METRIC_NAMES " (default: alloc-bytes)", TAKES_METRIC,
	 ONCE(metric, by)},
	{"idle-for", "DUR",
	 "idle is untouched for this long, rounded up to one of " IDLE_STEP_NAMES " (default: 2m)",
	 TAKES_STACKS, ONCE(idle_time, idle_for_ms)},
	{"group", "KEY", "one row for each " GROUP_NAMES " (default: stack)", TAKES_GROUP,
	 ONCE(group, group)},
	{"limit", "N", "at most N rows, or 0 for all (default: 20)", TAKES_LIMIT,
	 ONCE(number, limit)},
	{"sort", "COLUMN", "order the rows by this column, such as site; a wrong name lists them",
	 TAKES_SORT, ONCE(text, sort)},
	{"reverse", NULL, "list the least first, or names from Z to A", TAKES_SORT,
	 ONCE(flag, reverse)},
	{"step", "DUR", "the time that each row covers, rounded up to whole stored windows",
	 TAKES_STEP, ONCE(step, step_ms)},
	{"points", "N", "without --step, choose one for at most N rows (default: 40)", TAKES_STEP,
	 ONCE(points, points)},
	{"cold-density", "X", "cold is under X accesses per byte per second (default: 0.05)",
	 TAKES_THRESHOLDS, ONCE(density, thresholds.cold_density)},
	{"cold-lifetime", "DUR",
	 "cold blocks also live at least this long on average (default: 200s)", TAKES_THRESHOLDS,
	 ONCE(seconds, thresholds.cold_lifetime_ms)},
	{"hot-density", "X", "hot is over X accesses per byte per second (default: 1000)",
	 TAKES_THRESHOLDS, ONCE(density, thresholds.hot_density)},
	{"base-file", "FILE", "with --file, compare with this other file", TAKES_COMPARISON,
	 ONCE(base_file, base_file)},
	{"base-service", "NAME", "compare with this service", TAKES_BASE, ONCE(text, base.service)},
	{"base-host", "NAME", "compare with this host", TAKES_BASE, ONCE(text, base.host)},
	{"base-build", "ID", "compare with this build", TAKES_BASE, ONCE(build, base.build)},
	{"base-label", "K=V", "compare with this value of a label; may be repeated", TAKES_BASE,
	 REPEATED(label, base)},
	{"base-since", "TIME",
	 "compare with the range from this time to --base-until, or else to --since", TAKES_BASE,
	 ONCE(time, base.since_ms)},
	{"base-until", "TIME", "compare with the range up to this time", TAKES_BASE,
	 ONCE(time, base.until_ms)},
	{"base-previous", NULL, "compare with the period of the same length before --since",
	 TAKES_BASE, ONCE(flag, base_previous)},
	{"side", "SIDE",
	 "with --base options, answer for that side of the diff: target (default) or base",
	 TAKES_SIDE, ONCE(side, is_about_base)},
	{"normalize", NULL,
	 "divide by the seconds that processes ran; divide live figures by their number",
	 TAKES_COMPARISON, ONCE(flag, normalize)},
	{"fail-above", "LIMIT", "exit with 3 if the total has risen by more, such as 10% or 4MiB",
	 TAKES_CHANGE_GATE, ONCE(text, fail_above)},
	{"fail-above", "RATE", "exit with 3 if a process leaks faster, such as 10MiB/h",
	 TAKES_RATE_GATE, ONCE(text, fail_above)},
	{"context", "ID", NULL, TAKES_CONTEXT | TAKES_OPTIONAL_CONTEXT, ONCE(id, context)},
	{"search", "TEXT", NULL, TAKES_FLAME, ONCE(text, search)},
	{"view", "NAME", NULL, TAKES_VIEW, ONCE(view, view)},
	{"csv", NULL, NULL, TAKES_CSV, ONCE(flag, csv)},
	{0},
};

_Static_assert(COUNT_OF(request_parameters) <= 64, "request.given has a bit for each");

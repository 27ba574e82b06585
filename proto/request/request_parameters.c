/* Each parameter of a report: its name, its help and its parser. */
#include "proto/request/request.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "proto/base/text.h"
#include "proto/base/units.h"

#define LABEL_GROUP_PREFIX "label:"

#define PARSER(name)                                                    \
	static const char *parse_##name(struct request *request UNUSED, \
					struct filter *filter UNUSED, const char *value)

const char *const group_names[] = {"stack", "line",  "function", "module", "service",
				   "host",  "build", "label",	 NULL};

static const char *set_text(char **field, const char *value)
{
	if (!value[0])
		return "a value that is not empty";
	*field = text_valid(slice_of_text(value));
	return *field ? NULL : "a shorter value: memory ran out";
}

static bool set_hex(char **field, const char *value, size_t most_digits)
{
	if (!text_is_hex(value) || strlen(value) > most_digits || set_text(field, value))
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

PARSER(service)
{
	return set_text(&filter->service, value);
}

PARSER(host)
{
	return set_text(&filter->host, value);
}

PARSER(build)
{
	if (!set_hex(&filter->build, value, (size_t)2 * WIRE_MAX_BUILD_ID))
		return "a build id or its first hex digits";
	return NULL;
}

PARSER(label)
{
	struct label_matcher matcher = filter_label(value);

	if (!matcher.key.size || !matcher.value)
		return "KEY=VALUE or KEY!=VALUE, where VALUE may be a glob such as 'eu-*'";
	if (filter->label_count == WIRE_MAX_LABELS)
		return "at most 32 labels";
	return set_text(&filter->labels[filter->label_count++], value);
}

PARSER(uid)
{
	return parse_count(value, &filter->uid) ? NULL : "a numeric user id";
}

PARSER(pid)
{
	return parse_count(value, &filter->pid) ? NULL : "a numeric process id";
}

PARSER(since)
{
	return parse_time(value, request->now_ms, &filter->since_ms) ? NULL : TIME_FORMS;
}

PARSER(until)
{
	return parse_time(value, request->now_ms, &filter->until_ms) ? NULL : TIME_FORMS;
}

PARSER(by)
{
	const struct metric *metric = metric_named(value);

	if (!metric)
		return "one of " METRIC_NAMES;
	request->by = metric;
	return NULL;
}

PARSER(group)
{
	size_t prefix = strlen(LABEL_GROUP_PREFIX);
	int group = index_of(group_names, value);

	if (strncmp(value, LABEL_GROUP_PREFIX, prefix) == 0 && value[prefix]) {
		request->group = GROUP_LABEL;
		return set_text(&request->group_label, value + prefix);
	}
	if (group < 0 || group == GROUP_LABEL)
		return "one of " GROUP_NAMES;
	request->group = (enum group)group;
	return NULL;
}

PARSER(limit)
{
	return parse_count(value, &request->limit) ? NULL : "a number of rows, or 0 for all";
}

PARSER(context)
{
	if (!set_hex(&request->context, value, 16))
		return "a context's id from 'memprofctl query', or its first hex digits";
	return NULL;
}

static const char *set_density(float *density, const char *value)
{
	char *end;

	*density = strtof(value, &end);
	if (!isdigit((unsigned char)value[value[0] == '.']) || *end || isinf(*density))
		return "accesses per byte per second, such as 0.05";
	return NULL;
}

PARSER(cold_density)
{
	return set_density(&request->thresholds.cold_density, value);
}

PARSER(hot_density)
{
	return set_density(&request->thresholds.hot_density, value);
}

/* A bare number is in seconds, as clang takes it. */
PARSER(cold_lifetime)
{
	int64_t *ms = &request->thresholds.cold_lifetime_ms;

	if (!parse_count(value, ms))
		return parse_duration(value, ms) ? NULL : DURATION_FORMS;
	*ms = saturating_multiply(*ms, SECOND_MS);
	return NULL;
}

PARSER(format)
{
	static const char *const names[] = {"memprof", "raw",	 "yaml", "text",
					    "pprof",   "folded", "svg",	 NULL};
	int format = index_of(names, value);

	if (format < 0)
		return "one of " FORMAT_NAMES;
	request->format = names[format];
	return NULL;
}

static const char *set_flag(bool *flag, const char *value)
{
	*flag = strcmp(value, "false") != 0;
	return !*flag || !value[0] || strcmp(value, "true") == 0 ? NULL : "true or false";
}

PARSER(terse)
{
	return set_flag(&request->terse, value);
}

PARSER(csv)
{
	return set_flag(&request->csv, value);
}

PARSER(normalize)
{
	return set_flag(&request->normalize, value);
}

PARSER(keep_wrappers)
{
	return set_flag(&request->keep_wrappers, value);
}

static const char *add_glob(struct globs *globs, const char *value)
{
	if (!value[0] || !filter_glob_is_valid(value))
		return "a glob, in which * is any text, ? any character, [a-z] one of a set, and \\ "
		       "makes the next character plain, as in 'operator\\[]'";
	if (globs->count == REQUEST_MAX_GLOBS)
		return "at most 32 globs";
	return set_text(&globs->all[globs->count++], value);
}

PARSER(skip)
{
	return add_glob(&request->skip, value);
}

PARSER(focus)
{
	return add_glob(&request->focus, value);
}

PARSER(min_lifetime)
{
	return parse_duration(value, &request->min_lifetime_ms) ? NULL : DURATION_FORMS;
}

PARSER(max_lifetime)
{
	return parse_duration(value, &request->max_lifetime_ms) ? NULL : DURATION_FORMS;
}

PARSER(step)
{
	return parse_duration(value, &request->step_ms) && request->step_ms ? NULL : DURATION_FORMS;
}

PARSER(points)
{
	int64_t *points = &request->points;

	return parse_count(value, points) && *points && *points <= REQUEST_MAX_POINTS
		       ? NULL
		       : "a number from 1 to 10000";
}

PARSER(zoom)
{
	return set_hex(&request->zoom, value, 16) ? NULL : "the id of a node of the flame graph";
}

const struct parameter request_parameters[] = {
	{"format", "FORMAT", "one of " FORMAT_NAMES, TAKES_FORMAT, false, parse_format},
	{"terse", NULL, "with --format text, one line for each context", TAKES_FORMAT, false,
	 parse_terse},
	{"service", "NAME", "only this service; NAME may be a glob", TAKES_SERIES, false,
	 parse_service},
	{"host", "NAME", "only this host; NAME may be a glob", TAKES_SERIES, false, parse_host},
	{"build", "ID", "only programs whose build id starts so", TAKES_SERIES, false, parse_build},
	{"label", "K=V",
	 "only with this label, or without it: K!=V; V may be a glob; repeat to require several",
	 TAKES_SERIES, true, parse_label},
	{"uid", "N", "only this user's programs", TAKES_SERIES, false, parse_uid},
	{"pid", "N", "only this process, which gives live figures alone", TAKES_PID_AND_TIME, false,
	 parse_pid},
	{"since", "TIME", "from then: 5m (ago), RFC 3339 or Unix seconds", TAKES_PID_AND_TIME,
	 false, parse_since},
	{"until", "TIME", "up to then", TAKES_PID_AND_TIME, false, parse_until},
	{"base-service", "NAME", "compare with this service", TAKES_BASE, false, parse_service},
	{"base-host", "NAME", "compare with this host", TAKES_BASE, false, parse_host},
	{"base-build", "ID", "compare with this build", TAKES_BASE, false, parse_build},
	{"base-label", "K=V", "compare with this value of a label; may be repeated", TAKES_BASE,
	 true, parse_label},
	{"base-since", "TIME",
	 "compare with the time from then to --base-until, or else to --since", TAKES_BASE, false,
	 parse_since},
	{"base-until", "TIME", "compare with the time up to then", TAKES_BASE, false, parse_until},
	{"normalize", NULL, "per process-second; live figures per process", TAKES_BASE, false,
	 parse_normalize},
	{"focus", "GLOB",
	 "only stacks with such a function, or module:GLOB; repeat to allow several", TAKES_STACKS,
	 true, parse_focus},
	{"skip", "GLOB", "charge such functions, or module:GLOB, to their callers; may be repeated",
	 TAKES_STACKS, true, parse_skip},
	{"keep-wrappers", NULL,
	 "do not charge std::*, xmalloc, strdup and the like to their callers in sites, lines and functions",
	 TAKES_STACKS, false, parse_keep_wrappers},
	{"min-lifetime", "DUR", "only contexts whose blocks live this long on average",
	 TAKES_STACKS, false, parse_min_lifetime},
	{"max-lifetime", "DUR", "only those whose blocks live at most this long", TAKES_STACKS,
	 false, parse_max_lifetime},
	{"by", "METRIC", "one of " METRIC_NAMES " (default: the first)", TAKES_METRIC, false,
	 parse_by},
	{"group", "KEY", "one row for each " GROUP_NAMES " (default: the first)", TAKES_GROUP,
	 false, parse_group},
	{"limit", "N", "at most N rows, or 0 for all (default: 20)", TAKES_LIMIT, false,
	 parse_limit},
	{"step", "DUR", "the time that each row covers, rounded up to whole stored windows",
	 TAKES_STEP, false, parse_step},
	{"points", "N", "without --step, choose one for at most N rows (default: 40)", TAKES_STEP,
	 false, parse_points},
	{"cold-density", "X", "cold is under X accesses per byte per second (default: 0.05)",
	 TAKES_THRESHOLDS, false, parse_cold_density},
	{"cold-lifetime", "DUR", "and lives at least this long on average (default: 200s)",
	 TAKES_THRESHOLDS, false, parse_cold_lifetime},
	{"hot-density", "X", "hot is over X accesses per byte per second (default: 1000)",
	 TAKES_THRESHOLDS, false, parse_hot_density},
	{"context", "ID", NULL, TAKES_CONTEXT | TAKES_OPTIONAL_CONTEXT, false, parse_context},
	{"zoom", "ID", NULL, TAKES_ZOOM, false, parse_zoom},
	{"csv", NULL, NULL, TAKES_CSV, false, parse_csv},
	{0},
};

_Static_assert(COUNT_OF(request_parameters) <= 64, "request.given has a bit for each");

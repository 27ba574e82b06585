#include "proto/request.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "proto/util/text.h"
#include "proto/util/units.h"

#define LABEL_GROUP_PREFIX "label:"

const char *const metric_names[] = {"alloc-bytes", "allocs",   "live-bytes", "live-objects",
				    "accesses",	   "lifetime", NULL};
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

static const char *parse_service(struct request *request, const char *value)
{
	return set_text(&request->filter.service, value);
}

static const char *parse_host(struct request *request, const char *value)
{
	return set_text(&request->filter.host, value);
}

static const char *parse_build(struct request *request, const char *value)
{
	if (!set_hex(&request->filter.build, value, (size_t)2 * WIRE_MAX_BUILD_ID))
		return "a build id or its first hex digits";
	return NULL;
}

static const char *parse_label(struct request *request, const char *value)
{
	struct filter *filter = &request->filter;

	if (value[0] == '=' || !strchr(value, '='))
		return "KEY=VALUE";
	if (filter->label_count == WIRE_MAX_LABELS)
		return "at most 32 labels";
	return set_text(&filter->labels[filter->label_count++], value);
}

static const char *parse_uid(struct request *request, const char *value)
{
	return parse_count(value, &request->filter.uid) ? NULL : "a numeric user id";
}

static const char *parse_pid(struct request *request, const char *value)
{
	return parse_count(value, &request->filter.pid) ? NULL : "a numeric process id";
}

static const char *parse_since(struct request *request, const char *value)
{
	return parse_time(value, request->now_ms, &request->filter.since_ms) ? NULL : TIME_FORMS;
}

static const char *parse_until(struct request *request, const char *value)
{
	return parse_time(value, request->now_ms, &request->filter.until_ms) ? NULL : TIME_FORMS;
}

static const char *parse_by(struct request *request, const char *value)
{
	int metric = index_of(metric_names, value);

	if (metric < 0)
		return "one of " METRIC_NAMES;
	request->by = (enum metric)metric;
	return NULL;
}

static const char *parse_group(struct request *request, const char *value)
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

static const char *parse_limit(struct request *request, const char *value)
{
	return parse_count(value, &request->limit) ? NULL : "a number of rows, or 0 for all";
}

static const char *parse_context(struct request *request, const char *value)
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

static const char *parse_cold_density(struct request *request, const char *value)
{
	return set_density(&request->thresholds.cold_density, value);
}

static const char *parse_hot_density(struct request *request, const char *value)
{
	return set_density(&request->thresholds.hot_density, value);
}

/* A bare number is in seconds, as clang takes it. */
static const char *parse_cold_lifetime(struct request *request, const char *value)
{
	int64_t *ms = &request->thresholds.cold_lifetime_ms;

	if (!parse_count(value, ms))
		return parse_duration(value, ms) ? NULL : DURATION_FORMS;
	*ms = saturating_multiply(*ms, SECOND_MS);
	return NULL;
}

static const char *parse_format(struct request *request, const char *value)
{
	static const char *const names[] = {"memprof", "raw",	 "yaml", "text",
					    "pprof",   "folded", "svg",	 NULL};
	int format = index_of(names, value);

	if (format < 0)
		return "one of " FORMAT_NAMES;
	request->format = names[format];
	return NULL;
}

static const char *parse_terse(struct request *request, const char *value)
{
	request->terse = strcmp(value, "false") != 0;
	return !request->terse || !value[0] || strcmp(value, "true") == 0 ? NULL : "true or false";
}

const struct parameter request_parameters[] = {
	{"format", "NAME", "one of " FORMAT_NAMES, TAKES_FORMAT, false, parse_format},
	{"terse", NULL, "with --format text, one line for each context", TAKES_FORMAT, false,
	 parse_terse},
	{"service", "NAME", "only this service", TAKES_FILTER, false, parse_service},
	{"host", "NAME", "only this host", TAKES_FILTER, false, parse_host},
	{"build", "ID", "only programs whose build id starts so", TAKES_FILTER, false, parse_build},
	{"label", "K=V", "only with this label; repeat to require several", TAKES_FILTER, true,
	 parse_label},
	{"uid", "N", "only this user's programs", TAKES_FILTER, false, parse_uid},
	{"pid", "N", "only this process, which gives live figures alone", TAKES_FILTER, false,
	 parse_pid},
	{"since", "TIME", "from then: 5m (ago), RFC 3339 or Unix seconds", TAKES_FILTER, false,
	 parse_since},
	{"until", "TIME", "up to then", TAKES_FILTER, false, parse_until},
	{"by", "METRIC", "rank by one of " METRIC_NAMES " (default: the first)", TAKES_RANKING,
	 false, parse_by},
	{"group", "KEY", "one row for each " GROUP_NAMES " (default: the first)", TAKES_RANKING,
	 false, parse_group},
	{"limit", "N", "at most N rows, or 0 for all (default: 20)", TAKES_LIMIT, false,
	 parse_limit},
	{"cold-density", "X", "cold is under X accesses per byte per second (default: 0.05)",
	 TAKES_THRESHOLDS, false, parse_cold_density},
	{"cold-lifetime", "DUR", "and lives at least this long on average (default: 200s)",
	 TAKES_THRESHOLDS, false, parse_cold_lifetime},
	{"hot-density", "X", "hot is over X accesses per byte per second (default: 1000)",
	 TAKES_THRESHOLDS, false, parse_hot_density},
	{"context", "ID", NULL, TAKES_CONTEXT, false, parse_context},
	{0},
};

void request_init(struct request *request, int64_t now_ms)
{
	*request = (struct request){
		.now_ms = now_ms,
		.filter = {.uid = UNKNOWN,
			   .pid = UNKNOWN,
			   .since_ms = UNKNOWN,
			   .until_ms = UNKNOWN},
		.limit = REQUEST_DEFAULT_LIMIT,
		.thresholds = CLANG_THRESHOLDS,
	};
}

void request_free(struct request *request)
{
	free(request->filter.service);
	free(request->filter.host);
	free(request->filter.build);
	for (size_t i = 0; i < request->filter.label_count; i++)
		free(request->filter.labels[i]);
	free(request->group_label);
	free(request->context);
}

static int refuse_unknown(unsigned takes, const char *name, struct problem *problem)
{
	struct buf valid = {0};

	for (const struct parameter *each = request_parameters; each->name; each++)
		if (each->set & takes)
			buf_printf(&valid, "%s%s", valid.size ? ", " : "", each->name);
	problem_describe(problem, "unknown parameter '%s'", name);
	problem_hint(problem, "this report takes: %s", valid.size ? buf_text(&valid) : "none");
	buf_free(&valid);
	return -EINVAL;
}

int request_set(struct request *request, unsigned takes, const char *name, const char *value,
		struct problem *problem)
{
	const struct parameter *parameter = request_parameters;
	const char *expected;
	uint64_t bit;

	while (parameter->name && (!(parameter->set & takes) || strcmp(parameter->name, name) != 0))
		parameter++;
	if (!parameter->name)
		return refuse_unknown(takes, name, problem);
	bit = (uint64_t)1 << (parameter - request_parameters);
	if (request->given & bit && !parameter->repeats) {
		problem_describe(problem, "%s is given twice", name);
		problem_hint(problem, "give it once");
		return -EINVAL;
	}
	request->given |= bit;
	expected = parameter->parse(request, value);
	if (!expected)
		return 0;
	problem_describe(problem, "'%.200s' is not valid for %s", value, name);
	problem_hint(problem, "give %s", expected);
	return -EINVAL;
}

int request_check(const struct request *request, unsigned takes, struct problem *problem)
{
	const struct filter *filter = &request->filter;

	if (filter->until_ms != UNKNOWN && filter->since_ms > filter->until_ms) {
		problem_describe(problem, "the range ends before it starts");
		problem_hint(problem, "since is the earlier time, as in --since 2h --until 1h");
		return -EINVAL;
	}
	if (takes & TAKES_FORMAT && !request->format) {
		problem_describe(problem, "no format is named");
		problem_hint(problem, "give --format with one of " FORMAT_NAMES);
		return -EINVAL;
	}
	if (request->terse && strcmp(request->format, "text") != 0) {
		problem_describe(problem, "only the text format has a terse layout");
		problem_hint(problem, "leave --terse out, or give --format text");
		return -EINVAL;
	}
	if (takes & TAKES_CONTEXT && !request->context) {
		problem_describe(problem, "no context is named");
		problem_hint(problem, "give an id from 'memprofctl query'");
		return -EINVAL;
	}
	return 0;
}

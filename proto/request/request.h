/* The parameters of a report. memprofctl's options and the HTTP parameters share this parser. */
#pragma once

#include "proto/base/problem.h"
#include "proto/model/classify.h"
#include "proto/model/memory_kind.h"
#include "proto/model/metric.h"
#include "proto/request/filter.h"

#define GROUP_NAMES "stack, line, function, module, service, host, build, label:KEY"
#define FORMAT_NAMES "memprof, raw, yaml, text, pprof, folded, svg"
/* The name of the overflow context, which has no frames and is marked as cut. */
#define OVERFLOW_NAME "[overflow]"
#define SUMMARY_HEADER "Memprofd-Summary"
#define REQUEST_DEFAULT_LIMIT 20
#define REQUEST_DEFAULT_POINTS 40
#define REQUEST_MAX_POINTS 10000
#define REQUEST_MAX_GLOBS 32

enum group {
	GROUP_STACK,
	GROUP_LINE,
	GROUP_FUNCTION,
	GROUP_MODULE,
	GROUP_SERVICE,
	GROUP_HOST,
	GROUP_BUILD,
	GROUP_LABEL,
};

struct globs {
	size_t count;
	char *all[REQUEST_MAX_GLOBS];
};

struct request {
	int64_t now_ms;
	struct filter filter;
	struct filter base; /* how the other side of a comparison differs from `filter` */
	char *base_file;
	enum memory_kind kind;
	bool has_kind; /* without one, `growth` lists both kinds */
	bool normalize;
	char *fail_above; /* as it was typed, since its unit depends on `by` */
	struct globs skip, focus;
	bool keep_wrappers;
	int64_t min_lifetime_ms, max_lifetime_ms; /* or UNKNOWN */
	const struct metric *by;
	enum group group;
	char *group_label;
	int64_t limit;	 /* 0: none */
	int64_t step_ms; /* 0: one that gives at most `points` */
	int64_t points;
	char *context; /* the start of a context's id, in lower case */
	char *zoom;    /* the id of a flame graph's node */
	struct thresholds thresholds;
	int64_t idle_for_ms;
	bool from_idle, any_inlining;
	const char *format;
	bool terse, csv;
	uint64_t given; /* a bit for each parameter that was set */
};

/* The sets of parameters that a report can take. */
enum parameter_set {
	TAKES_SERIES = 1 << 0,
	TAKES_PID_AND_TIME = 1 << 1,
	TAKES_STACKS = 1 << 2,
	TAKES_METRIC = 1 << 3,
	TAKES_GROUP = 1 << 4,
	TAKES_LIMIT = 1 << 5,
	TAKES_CONTEXT = 1 << 6,
	TAKES_OPTIONAL_CONTEXT = 1 << 7,
	TAKES_THRESHOLDS = 1 << 8,
	TAKES_FORMAT = 1 << 9,
	TAKES_BASE = 1 << 10,
	TAKES_STEP = 1 << 11,
	TAKES_ZOOM = 1 << 12,
	TAKES_CSV = 1 << 13,
	TAKES_CHANGE_GATE = 1 << 14,
	TAKES_RATE_GATE = 1 << 15,
	TAKES_FROM_IDLE = 1 << 17,
	TAKES_KIND = 1 << 20,
	TAKES_ONLY_HEAP = 1 << 21, /* no parameter: the report has no meaning for mappings */
	TAKES_FILTER = TAKES_SERIES | TAKES_PID_AND_TIME,
};

#define PROFILE_TAKES (TAKES_FILTER | TAKES_KIND | TAKES_STACKS)
#define QUERY_TAKES (PROFILE_TAKES | TAKES_METRIC | TAKES_GROUP | TAKES_LIMIT | TAKES_THRESHOLDS)
#define SHOW_TAKES (PROFILE_TAKES | TAKES_METRIC | TAKES_CONTEXT | TAKES_THRESHOLDS)
#define TIMELINE_TAKES (PROFILE_TAKES | TAKES_METRIC | TAKES_OPTIONAL_CONTEXT | TAKES_STEP)
#define GROWTH_TAKES (PROFILE_TAKES | TAKES_LIMIT | TAKES_THRESHOLDS | TAKES_RATE_GATE)
#define DIFF_TAKES (QUERY_TAKES | TAKES_BASE | TAKES_CHANGE_GATE)
#define FLAME_TAKES (PROFILE_TAKES | TAKES_METRIC | TAKES_THRESHOLDS | TAKES_BASE | TAKES_ZOOM)
#define COLD_TAKES \
	(PROFILE_TAKES | TAKES_FROM_IDLE | TAKES_ONLY_HEAP | TAKES_LIMIT | TAKES_THRESHOLDS)
#define EXPORT_TAKES \
	(PROFILE_TAKES | TAKES_FROM_IDLE | TAKES_FORMAT | TAKES_METRIC | TAKES_THRESHOLDS)
#define SANSTATS_TAKES (TAKES_FILTER | TAKES_KIND | TAKES_ONLY_HEAP | TAKES_LIMIT)
#define STATS_TAKES (TAKES_FILTER | TAKES_KIND | TAKES_ONLY_HEAP | TAKES_LIMIT)
#define PROCESSES_TAKES (PROFILE_TAKES | TAKES_LIMIT)
#define SERVICES_TAKES PROFILE_TAKES
#define LABELS_TAKES (TAKES_FILTER | TAKES_KIND)
#define HOSTS_TAKES TAKES_LIMIT

struct parameter {
	const char *name;
	const char *value; /* its placeholder in the help; NULL for a flag */
	const char *help;  /* NULL if memprofctl sets it by other means than an option */
	unsigned set;
	bool repeats;
	const char *(*parse)(void *field, const char *value, struct request *request);
	size_t offset; /* of its field in struct request */
};

/* Ends with a NULL name. */
extern const struct parameter request_parameters[];
extern const char *const group_names[];

void request_init(struct request *request, int64_t now_ms);
void request_free(struct request *request);

/* Both return 0 or -EINVAL. request_check checks the parameters against each other. */
int request_set(struct request *request, unsigned takes, const char *name, const char *value,
		struct problem *problem);
int request_check(const struct request *request, unsigned takes, struct problem *problem);

/* The metric asked for. With --pid it is the live counterpart, since only that is stored. */
const struct metric *request_metric(const struct request *request);

static inline bool request_has_base(const struct request *request)
{
	return request->base_file || !filter_is_all(&request->base);
}

/* Whether a parameter was given, rather than left at its default. */
bool request_has(const struct request *request, const char *name);

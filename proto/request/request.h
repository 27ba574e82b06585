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
#define VIEW_NAMES "overview, profile, growth, processes"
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

enum view {
	VIEW_OVERVIEW,
	VIEW_PROFILE,
	VIEW_GROWTH,
	VIEW_PROCESSES,
};

/* One row of a grouped answer. A stack's key is the id of a context with the same functions. */
struct row_name {
	enum group group;
	char *key; /* NULL for no row */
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
	bool base_previous; /* the base is the period before the filter's, of the same length */
	bool is_about_base; /* a report on one side of a comparison is about that one */
	enum memory_kind kind;
	bool has_kind; /* without one, `growth` lists both kinds */
	bool normalize;
	char *fail_above; /* as it was typed, since its unit depends on `by` */
	struct globs skip, focus;
	struct globs containing, skip_containing; /* plain texts */
	struct row_name row;
	bool rising;
	bool keep_wrappers, skip_wrappers;
	int64_t min_lifetime_ms, max_lifetime_ms; /* or UNKNOWN */
	const struct metric *by;
	enum group group;
	char *group_label;
	char *sort; /* a column that the report knows, or NULL */
	bool reverse;
	int64_t limit;	 /* 0: none */
	int64_t step_ms; /* 0: one that gives at most `points` */
	int64_t points;
	char *context; /* the start of a context's id, in lower case */
	char *zoom;    /* the id of a flame graph's node */
	char *search;
	bool inverted;
	enum view view;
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
	TAKES_FLAME = 1 << 12,
	TAKES_CSV = 1 << 13,
	TAKES_CHANGE_GATE = 1 << 14,
	TAKES_RATE_GATE = 1 << 15,
	TAKES_COMPARISON = 1 << 16, /* beside a base: what only a report on both sides takes */
	TAKES_FROM_IDLE = 1 << 17,
	TAKES_SIDE = 1 << 18,
	TAKES_SORT = 1 << 19,
	TAKES_KIND = 1 << 20,
	TAKES_ONLY_HEAP = 1 << 21, /* no parameter: the report has no meaning for mappings */
	TAKES_VIEW = 1 << 22,
	TAKES_FILTER = TAKES_SERIES | TAKES_PID_AND_TIME,
};

#define PROFILE_TAKES (TAKES_FILTER | TAKES_KIND | TAKES_STACKS)
#define SIDE_TAKES (PROFILE_TAKES | TAKES_BASE | TAKES_SIDE)
#define COMPARISON_TAKES (PROFILE_TAKES | TAKES_BASE | TAKES_COMPARISON)
#define TABLE_TAKES (TAKES_LIMIT | TAKES_SORT | TAKES_THRESHOLDS)
#define QUERY_TAKES (SIDE_TAKES | TAKES_METRIC | TAKES_GROUP | TABLE_TAKES)
#define SHOW_TAKES (SIDE_TAKES | TAKES_METRIC | TAKES_CONTEXT | TAKES_THRESHOLDS)
#define TIMELINE_TAKES (SIDE_TAKES | TAKES_METRIC | TAKES_OPTIONAL_CONTEXT | TAKES_STEP)
#define GROWTH_TAKES (PROFILE_TAKES | TABLE_TAKES | TAKES_RATE_GATE)
#define DIFF_TAKES (COMPARISON_TAKES | TAKES_METRIC | TAKES_GROUP | TABLE_TAKES | TAKES_CHANGE_GATE)
#define FLAME_TAKES (COMPARISON_TAKES | TAKES_METRIC | TAKES_THRESHOLDS | TAKES_FLAME)
#define VIEW_TAKES (FLAME_TAKES | QUERY_TAKES | TIMELINE_TAKES | TAKES_VIEW)
#define COLD_TAKES \
	(PROFILE_TAKES | TAKES_FROM_IDLE | TAKES_ONLY_HEAP | TAKES_LIMIT | TAKES_THRESHOLDS)
#define EXPORT_TAKES (SIDE_TAKES | TAKES_FROM_IDLE | TAKES_FORMAT | TAKES_METRIC | TAKES_THRESHOLDS)
#define SANSTATS_TAKES (TAKES_FILTER | TAKES_KIND | TAKES_ONLY_HEAP | TAKES_LIMIT)
#define STATS_TAKES (TAKES_FILTER | TAKES_KIND | TAKES_ONLY_HEAP | TAKES_LIMIT)
#define PROCESSES_TAKES (PROFILE_TAKES | TAKES_LIMIT)
#define SERVICES_TAKES PROFILE_TAKES
#define OVERVIEW_TAKES (TAKES_FILTER | TAKES_LIMIT)
#define BUILDS_TAKES (TAKES_FILTER | TAKES_LIMIT)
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
extern const char *const group_names[], *const view_names[];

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
	return request->base_file || request->base_previous || !filter_is_all(&request->base);
}

/* The filter of a comparison's base. It borrows the request's text. */
struct filter request_base_filter(const struct request *request);

/* Whether it chooses stacks by their frames, as --focus does. */
static inline bool request_selects_frames(const struct request *request)
{
	return request->focus.count || request->containing.count || request->zoom ||
	       request->row.key;
}

/* Whether a parameter was given, rather than left at its default. */
bool request_has(const struct request *request, const char *name);

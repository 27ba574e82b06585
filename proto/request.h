/* The parameters of a report. memprofctl's options and the HTTP parameters share this parser. */
#pragma once

#include "proto/classify.h"
#include "proto/util/problem.h"
#include "proto/wire.h"

#define METRIC_NAMES "alloc-bytes, allocs, live-bytes, live-objects, accesses, lifetime"
#define GROUP_NAMES "stack, line, function, module, service, host, build, label:KEY"
#define FORMAT_NAMES "memprof, raw, yaml, text, pprof, folded, svg"
#define SUMMARY_HEADER "Memprofd-Summary"
#define REQUEST_DEFAULT_LIMIT 20

enum metric {
	METRIC_ALLOC_BYTES,
	METRIC_ALLOCS,
	METRIC_LIVE_BYTES,
	METRIC_LIVE_OBJECTS,
	METRIC_ACCESSES,
	METRIC_LIFETIME,
};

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

/* NULL and UNKNOWN match everything. Text is valid UTF-8, as it is stored. */
struct filter {
	char *service, *host;
	char *build; /* the start of a build id, in lower case */
	size_t label_count;
	char *labels[WIRE_MAX_LABELS]; /* KEY=VALUE */
	int64_t uid, pid;
	int64_t since_ms, until_ms;
};

struct request {
	int64_t now_ms;
	struct filter filter;
	enum metric by;
	enum group group;
	char *group_label;
	int64_t limit; /* 0: none */
	char *context; /* the start of a context's id, in lower case */
	struct thresholds thresholds;
	const char *format;
	bool terse;
	uint64_t given; /* a bit for each parameter that was set */
};

/* The sets of parameters that a report can take. */
enum parameter_set {
	TAKES_FILTER = 1,
	TAKES_RANKING = 2,
	TAKES_LIMIT = 4,
	TAKES_CONTEXT = 8,
	TAKES_THRESHOLDS = 16,
	TAKES_FORMAT = 32,
};

#define QUERY_TAKES (TAKES_FILTER | TAKES_RANKING | TAKES_LIMIT | TAKES_THRESHOLDS)
#define SHOW_TAKES (TAKES_FILTER | TAKES_CONTEXT | TAKES_THRESHOLDS)
#define COLD_TAKES (TAKES_FILTER | TAKES_LIMIT | TAKES_THRESHOLDS)
#define EXPORT_TAKES (TAKES_FILTER | TAKES_FORMAT | TAKES_THRESHOLDS)
#define SANSTATS_TAKES (TAKES_FILTER | TAKES_LIMIT)
#define STATS_TAKES (TAKES_FILTER | TAKES_LIMIT)
#define PROCESSES_TAKES (TAKES_FILTER | TAKES_LIMIT)

struct parameter {
	const char *name;
	const char *value; /* its placeholder in the help; NULL for a flag */
	const char *help;
	enum parameter_set set;
	bool repeats;
	/* Returns NULL, or a description of what is valid. */
	const char *(*parse)(struct request *request, const char *value);
};

/* Ends with a NULL name. */
extern const struct parameter request_parameters[];
extern const char *const metric_names[];
extern const char *const group_names[];

void request_init(struct request *request, int64_t now_ms);
void request_free(struct request *request);

/* Both return 0 or -EINVAL. request_check is for what only all parameters together can tell. */
int request_set(struct request *request, unsigned takes, const char *name, const char *value,
		struct problem *problem);
int request_check(const struct request *request, unsigned takes, struct problem *problem);

/* A report: a function from a request to JSON, run on a worker's thread. */
#pragma once

#include <jansson.h>

#include "daemon/core/daemon.h"
#include "daemon/query/engine/stacks.h"
#include "proto/base/registry.h"

struct report {
	const struct daemon *daemon;
	struct reader *reader;
	const struct request *request;
	struct problem *problem;
	struct stacks stacks;
	struct buf frames; /* JSON for each named frame, shared by the rows */
	bool by_host; /* set by a report that needs the rows of each host, whatever the request */
	bool saw_gap; /* batches that a host sent for a scope's range are missing */
	int64_t gaps, dropped; /* of the processes in its scopes */
	json_t *result;
	/* With a content type, the answer is `body`, and `result` sums it up in a header. */
	const char *content_type;
	struct buf body;
};

/* Sets `result`; or returns -EINVAL for a wrong request, -ENOENT, or another negative errno. */
typedef int report_function(struct report *report);

struct exchange;

struct route {
	const char *method, *path; /* the path is a glob */
	unsigned takes;
	report_function *report;
	/* In place of a report; it reads its own parameters. */
	int (*action)(struct exchange *exchange, struct report *report);
};

#define ROUTE(name) REGISTERED(routes, struct route, name##_route)

/* Runs the function in a snapshot; again, if symbols that it lacked have arrived meanwhile. */
int report_run(struct report *report, report_function *function);

/* The whole id of the request's context; or -ENOENT, or -EINVAL if several start so. */
int report_find_context(struct report *report, char id[CONTEXT_ID_SIZE]);

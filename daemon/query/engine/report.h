/* A report: a function from a request to JSON, run on a worker's thread. */
#pragma once

#include <jansson.h>

#include "daemon/core/daemon.h"
#include "daemon/query/engine/answer_file.h"
#include "daemon/query/engine/stacks.h"
#include "daemon/store/writer.h"
#include "daemon/symbols/symbolizer.h"
#include "proto/base/registry.h"

/* What rows.c and csv.c keep from one row to the next. */
struct row_writer {
	size_t count;
	bool has_ended;
	bool labels_frames;		      /* for the page, a function also has its `label` */
	struct buf frame_texts, frame_places; /* each named frame as JSON, and where that is */
	json_t *columns;		      /* for CSV: the number of each, by its title */
	struct buf first_rows;		      /* size_t: the row in which each column first came */
};

struct report {
	const struct daemon *daemon;
	struct reader *reader;
	const struct request *request;
	struct problem *problem;
	void *argument; /* for a function that needs more than the request */
	struct stacks stacks;
	struct row_writer rows;
	bool by_host; /* set by a report that needs the rows of each host, whatever the request */
	bool saw_gap; /* batches that a host sent for a scope's range are missing */
	bool lacks_allocations; /* a scope has only dumps that do not count them */
	int64_t gaps, dropped;	/* of the processes in its scopes */
	json_t *warnings;	/* of report_warn */
	/* The answer without its rows. Beside a content type, it is the summary for a header. */
	json_t *result;
	const char *content_type;
	/* What is sent, in this order. Reports append to `body`, and call report_flush. */
	struct buf head;
	struct answer_file file;
	struct buf body;
};

/* Sets `result`; or returns -EINVAL for a wrong request, -ENOENT, or another negative errno. */
typedef int report_function(struct report *report);

struct exchange;

struct route {
	const char *method, *path; /* the path is a glob */
	unsigned takes;
	report_function *report;
	/* Set instead of `report` by a route that parses its own parameters. */
	int (*action)(struct exchange *exchange, struct report *report);
};

REGISTRY(routes, struct route);
#define ROUTE(name) REGISTERED(routes, struct route, name##_route)

/* Runs the function in one read transaction. If symbols were pending, waits and runs it again. */
int report_run(struct report *report, report_function *function);

/*
 * Runs another route's report on `request`, and appends its answer, or its error and hint, to the
 * body as one JSON object. So one answer can have several parts that see the same data.
 */
void report_put_part(struct report *report, const char *path, const struct request *request);

/* Moves the body to the file once it is large. Call it between the parts of a long answer. */
void report_flush(struct report *report);

/* Frees the answer so far. */
void report_clear(struct report *report);

/* Takes over a JSON string, and adds it to the warnings of whatever the answer will be, once. */
void report_warn(struct report *report, json_t *warning);

/* Expands the request's context prefix. Returns -ENOENT if no id matches, -EINVAL if several do. */
int report_find_context(struct report *report, char id[CONTEXT_ID_SIZE]);

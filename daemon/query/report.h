/* A report: a function from a request to JSON, run on a worker's thread. */
#pragma once

#include <jansson.h>

#include "daemon/daemon.h"
#include "daemon/store/reader.h"

struct report {
	const struct daemon *daemon;
	struct reader *reader;
	const struct request *request;
	struct problem *problem;
	struct table frames; /* JSON for each location, shared by the rows */
	json_t *result;
};

/* Sets `result`; or returns -EINVAL for a wrong request, -ENOENT, or another negative errno. */
typedef int report_function(struct report *report);

report_function report_query, report_show, report_processes, report_status;

/* Runs the function in a snapshot; again, if symbols that it lacked have arrived meanwhile. */
int report_run(struct report *report, report_function *function);

/* Writes a report's rows one at a time, as JSON or CSV, so that they are never all in memory. */
#pragma once

#include "daemon/query/engine/report.h"

#define JSON_TYPE "application/json"
#define JSON_STYLE (JSON_COMPACT | JSON_REAL_PRECISION(10))

/* Takes over the row. */
void rows_put(struct report *report, json_t *row);

/* The same, followed by the context's stack, and then by the keys of `more`, which may be NULL. */
void rows_put_with_stack(struct report *report, json_t *row, int64_t context, json_t *more);

/* Adds a context's stack to an answer that is a single row. */
void rows_add_stack(struct report *report, json_t *row, int64_t context);

/* Call it once the result has all its other keys. `count` includes rows beyond the limit. */
void rows_end(struct report *report, size_t count);

/* For report_put_part. They go around a report, and put its rows and result into the body. */
void rows_begin_part(struct report *report);
void rows_end_part(struct report *report);

/* Joins the result and the rows, and sets the content type. */
void rows_finish(struct report *report);

/* How many of `count` rows the request's limit lets through. */
static inline size_t rows_shown(const struct report *report, size_t count)
{
	return report->request->limit ? MIN(count, (size_t)report->request->limit) : count;
}

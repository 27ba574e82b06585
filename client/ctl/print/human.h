/* Figures for people. UNKNOWN becomes "-". */
#pragma once

#include <jansson.h>

#include "proto/base/buf.h"
#include "proto/model/metric.h"

/* Returned by value, so that a call can stand in an argument list: human_bytes(n).text */
struct human {
	char text[56];
};

struct human human_bytes(int64_t bytes);
struct human human_count(int64_t count);    /* 1,234,567 */
struct human human_quantity(int64_t count); /* the same up to 99,999, then 1.23M */
struct human human_duration(int64_t ms);
struct human human_metric(const struct metric *metric, int64_t value);
struct human human_amount(const struct metric *metric, double value,
			  bool with_sign); /* NAN is unknown */
struct human human_percent(int64_t part, int64_t whole);
struct human human_error(int64_t error, int64_t value);	      /* ±3%; "" for no error */
struct human human_error_at(json_t *object, const char *key); /* of one of an answer's figures */

/* An RFC 3339 time, in local time. */
struct human human_time(const char *rfc3339);

/* An answer's "range". */
struct human human_range(json_t *answer);

/* A frame's function, else its module and address. `brief` leaves C++ argument lists out. */
void human_put_function(struct buf *out, json_t *frame, bool brief);

/* A character for each value, from `least` up to the greatest. NAN leaves a gap. */
void human_put_sparkline(struct buf *out, const double *values, size_t count, double least);

/* A bar that takes a share, from 0 to 1, of `width` columns. */
void human_put_bar(struct buf *out, double share, size_t width);

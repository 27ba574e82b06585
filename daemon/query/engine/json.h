/* The pieces of JSON that reports share. */
#pragma once

#include "daemon/query/engine/profile.h"

/*
 * jansson leaves out what it cannot allocate, which would pass for a whole answer. So failures are
 * noted, for each thread, and checked once. json_ran_out also forgets them, and starts the count
 * towards JSON_MAX_BYTES anew.
 */
#define JSON_MAX_BYTES ((size_t)1 << 30)
void json_watch_memory(void);
bool json_ran_out(void);

/* null for UNKNOWN and for NULL. */
json_t *json_optional(int64_t value);
json_t *json_optional_text(const char *text);
json_t *json_time(int64_t ms);

/* Any bytes, made valid. */
json_t *json_any_text(const char *text);

json_t *json_group(const struct request *request);
json_t *json_range(const struct range *range, int64_t now_ms);
json_t *json_row(struct report *report, const struct profile *profile,
		 const struct profile_row *row);

/*
 * Adds what every report on a profile has: the range, the total and its error, warnings, and the
 * reason if nothing matched.
 */
void json_add_summary(json_t *result, struct report *report, const struct profile *profile);

/* Only the range, the total and its error. */
void json_add_totals(json_t *result, const struct report *report, const struct profile *profile);

/* The four figures and their standard errors. A NULL tally is unknown. */
void json_add_figures(json_t *object, const struct tally *allocated, const struct tally *live);

/* An integer where the value is whole; null for NAN. */
json_t *json_figure(double value);

/* Takes over the rows listed, of `count` in all. */
void json_add_rows(json_t *result, json_t *rows, size_t count);

/* Of dropped data, and of the stacks read so far: cut ones and missing symbols. */
json_t *json_warnings(const struct report *report, int64_t dropped);

/* The root of a variance, or null for a negative one. */
json_t *json_standard_error(double variance);

void json_frames_free(struct report *report);

/* The pieces of JSON that reports share. */
#pragma once

#include "daemon/query/engine/full_rows.h"
#include "daemon/query/engine/rows.h"

/* These give JSON's null for UNKNOWN and for NULL. */
json_t *optional_to_json(int64_t value);
json_t *optional_text_to_json(const char *text);
json_t *time_to_json(int64_t ms);

/* For text that may not be valid UTF-8. Invalid bytes are escaped. */
json_t *any_text_to_json(const char *text);

json_t *problem_to_json(const struct problem *problem);
json_t *group_to_json(const struct request *request);
json_t *range_to_json(const struct range *range, int64_t now_ms);

/* Without its stack. */
json_t *row_to_json(const struct sums *sums, const struct full_row *row);

/* Writes a row, with its stack if it has one. Takes over `more`, further keys for it, or NULL. */
void answer_put_row(const struct sums *sums, const struct full_row *row, json_t *more);

/*
 * Adds to the report's result what every report on a profile has: the range, the total and its
 * error, warnings, and the reason if nothing matched. Call it after the rows, which find warnings.
 */
void answer_add_summary(const struct sums *sums, bool has_matches);

/* Only the range, the total and its error. */
void answer_add_totals(json_t *result, const struct sums *sums);

/* The metrics that need no MIBs, and their standard errors. */
void answer_add_figures(json_t *object, const struct figures *figures);

/* An integer where the value is whole; null for NAN. */
json_t *figure_to_json(double value);

/* Warnings of dropped data, and of cut stacks and missing symbols among the stacks read so far. */
json_t *warnings_to_json(const struct report *report, int64_t dropped);

/* The square root of a variance; null if that is negative, which means unknown. */
json_t *standard_error_to_json(double variance);

/*
 * Breaks ties between objects with a `host`, `service`, `pid` and `since`, alike in every database.
 */
int json_order_processes(json_t *left, json_t *right);

/* Frees the object, and returns an array of its keys. */
json_t *json_keys_of(json_t *set);

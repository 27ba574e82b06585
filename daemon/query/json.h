/* The pieces of JSON that reports share. */
#pragma once

#include "daemon/query/profile.h"

/*
 * jansson leaves out what it cannot allocate, which would pass for a whole answer. So failures are
 * noted, for each thread, and checked once. json_ran_out also forgets them.
 */
void json_watch_memory(void);
bool json_ran_out(void);

/* null for UNKNOWN and for NULL. */
json_t *json_optional(int64_t value);
json_t *json_optional_text(const char *text);
json_t *json_time(int64_t ms);

/* Any bytes, made valid. */
json_t *json_any_text(const char *text);

json_t *json_range(const struct range *range, int64_t now_ms);
json_t *json_row(struct report *report, const struct profile *profile,
		 const struct profile_row *row);

/* Adds what every report on a profile has: the range, the total and its error, and warnings. */
void json_add_summary(json_t *result, struct report *report, const struct profile *profile);

void json_frames_init(struct report *report);
void json_frames_free(struct report *report);

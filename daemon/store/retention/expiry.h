/* Removes stored rows. Every function runs in a write transaction. */
#pragma once

#include "daemon/store/db/evictions.h"

/* How far the removal of one resolution's old rows has come. */
struct sweep {
	struct service service;
	int64_t resolution, before_ms;
	int64_t series, process; /* the last ones that are done */
};

/* Hides the rows from before a time from queries, and returns the sweep that removes them. */
struct sweep expiry_begin(struct db *db, struct service service, int64_t resolution,
			  int64_t before_ms);

/* Removes a bounded number of rows. False once there are none. */
bool expiry_step(struct db *db, struct sweep *sweep);

/* Sets the time from which all services have a resolution's rows. It may also move back. */
void expiry_set_limit(struct db *db, int64_t resolution, int64_t since_ms);

/* The start of the service's oldest stored window, or INT64_MAX. */
int64_t expiry_oldest_ms(struct db *db, struct service service, int64_t resolution);

/* No limit may pass this: fine rows can all go, but new data needs today's day rows. */
int64_t expiry_furthest_ms(const struct resolution resolutions[RESOLUTION_IDS], int64_t resolution,
			   int64_t now_ms);

/* Nor this: the start of the oldest rows that must wait for ClickHouse, or INT64_MAX. */
int64_t expiry_held_since_ms(struct db *db, int64_t resolution);

void expiry_remove_process(struct db *db, int64_t process);

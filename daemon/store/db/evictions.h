/* The record of what each service has given up to make room, so that answers can say so. */
#pragma once

#include "daemon/store/db/resolutions.h"

/* One user's service. A NULL name stands for all services of all users. */
struct service {
	const char *name;
	int64_t uid;
};

/* Stored in the database. A smaller number means the rows of the resolution with that id. */
enum {
	EVICTED_PROCESSES = RESOLUTION_IDS, /* ended processes were removed */
	EVICTED_STACKS,			    /* stacks were folded into the overflow context */
};

struct eviction {
	struct service service;
	int64_t kind;
	const char *build_id; /* "" for all builds */
	int64_t before_ms;
};

/* The recorded time only ever moves forward. */
void evictions_note(struct db *db, const struct eviction *eviction);

/* For a service that the user has deleted: if it has no days left, nothing is missing from them. */
void evictions_forget_if_empty(struct db *db, struct service service);

typedef void eviction_visitor(void *argument, const struct eviction *eviction);
void evictions_read(struct db *db, eviction_visitor *visit, void *argument);

/* As resolutions_read, but each resolution is complete only from where the service still has it. */
void resolutions_read_for(struct db *db, struct service service,
			  struct resolution resolutions[RESOLUTION_IDS]);

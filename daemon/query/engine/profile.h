/* What matches a request, merged by its key. */
#pragma once

#include "daemon/query/engine/sums.h"

struct profile_row {
	struct hash128 key;
	char *name;	 /* a context's id, or the group's key; NULL where a series has none */
	int64_t context; /* the handle of one context in it */
	struct tally allocated, live;
	struct mib mib;
	struct mib measured; /* only the blocks that have all that a class needs */
	int64_t accesses;    /* of the blocks that have access counts; or UNKNOWN */
	bool has_live;
};

struct profile {
	struct range range;
	enum group group;
	bool has_allocated; /* not for one process */
	bool has_live;	    /* not for imports alone */
	struct tally allocated, live;
	int64_t dropped;
	size_t series_count;
	size_t row_count; /* of all that matched; `rows` may hold only some */
	struct table rows;
};

/* `context` is a whole id, or NULL for all. Errors stick to the reader. */
void profile_collect(struct profile *profile, struct report *report, enum group group,
		     const char *context);

/* The totals of the sums, and their chosen rows in full, under the same keys. */
void profile_of_chosen(struct profile *profile, const struct sums *sums);

/* Only the totals; it needs no freeing. */
struct profile profile_of_totals(const struct scope *scope, const struct sum *total,
				 size_t row_count);
void profile_free(struct profile *profile);

/* A row's value for a metric, or UNKNOWN. */
int64_t profile_value(const struct profile *profile, const struct profile_row *row,
		      enum metric metric);

/* The rows, greatest first, in an array for the caller to free. NULL without memory. */
const struct profile_row **profile_ranked(const struct profile *profile, enum metric metric);

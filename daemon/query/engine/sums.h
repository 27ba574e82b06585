/* A scope's figures by key, without whole MIBs: enough to rank, compare and draw, and quick. */
#pragma once

#include "daemon/query/engine/keys.h"

struct sum {
	struct hash128 key;
	char *name;	 /* the group's; a stack has none until sums_name asks for its id */
	int64_t context; /* the handle of one context in it */
	struct figures figures;
	struct {
		int64_t blocks, lifetime_ms, density;
	} measured;		 /* only the blocks that have all that a class needs */
	uint32_t place_in_batch; /* for full_rows.c: its index there plus 1, or 0 */
};

struct sums {
	struct scope *scope;
	struct keys keys;
	struct table rows;	  /* struct sum; see sums_find */
	struct buf sources;	  /* int64_t: the contexts, or the series, that had readings */
	struct id_map placements; /* the index of the row of each, plus 1 */
	struct sum total;
};

/* Takes over the keys. `contexts` is as in struct scan. */
void sums_collect(struct sums *sums, struct scope *scope, struct keys keys, enum detail detail,
		  const struct buf *contexts);
void sums_free(struct sums *sums);

/* The row that a source, or a reading, went into; or NULL. */
struct sum *sums_row_at(const struct sums *sums, int64_t source);
struct sum *sums_row_of(const struct sums *sums, const struct stored_series *series,
			int64_t context);

struct sum *sums_find(const struct sums *sums, const struct hash128 *key);

/* The row's name, or for a stack its id; "" if it has none. */
const char *sums_name(const struct sums *sums, struct sum *sum);

/* Fills an array of struct sum * with the first `limit` rows by a metric, or with all for 0. */
void sums_rank(struct sums *sums, const struct metric *metric, int64_t limit, struct buf *ranked);

static inline enum detail detail_for(const struct metric *metric)
{
	return metric->needs_mibs ? DETAIL_TOTALS : DETAIL_NONE;
}

void sum_add(struct sum *sum, const struct reading *reading);
void sum_add_mib(struct sum *sum, const struct mib *mib);

/* A copy that has only the tallies, for sum_add_mib to fill in. */
struct sum sum_without_mibs(const struct sum *sum);

enum mib_class sum_class(const struct sum *sum, const struct thresholds *thresholds);

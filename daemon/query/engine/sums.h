/* A scope's figures, summed by key. They are small and quick to read, and enough for ranking. */
#pragma once

#include "daemon/query/engine/keys.h"

/* Totals of only those blocks that have a lifetime and access counts, and so can get a class. */
struct classified {
	int64_t blocks, bytes, lifetime_ms, density;
};

void classified_add(struct classified *classified, const struct mib *mib);
enum mib_class classified_class(const struct classified *classified,
				const struct thresholds *thresholds);

struct sum {
	struct hash128 key;
	char *name;	 /* the group's; a stack has none until sums_name asks for its id */
	int64_t context; /* the handle of one context in it */
	struct figures figures;
	struct classified classified;
	int64_t inherited_bytes; /* with --pid, that part of the live bytes */
	uint32_t place_in_batch; /* for full_rows.c: its index there plus 1, or 0 */
	bool has_other_callers;
	/* Of a site without a name: of its nearest named callers, the first by name. */
	const char *caller;
};

struct sums {
	struct scope *scope;
	struct keys keys;
	struct table rows;	  /* struct sum; see sums_find */
	struct buf sources;	  /* int64_t: the contexts, or the series, that had readings */
	struct id_map placements; /* the index of the row of each, plus 1 */
	struct sum total;
	/*
	 * For peak-bytes: the highest one, and its process, whose series is NULL if there is none.
	 */
	struct peak peak;
	struct process peak_process;
	bool lacks_stacks; /* only its height is known */
};

/* Takes over the keys. `contexts` is as in struct scan. */
void sums_collect(struct sums *sums, struct scope *scope, struct keys keys, enum detail detail,
		  const struct buf *contexts);
void sums_free(struct sums *sums);

/* The row for a stored row, which is added if it is new. NULL without memory. */
struct sum *sums_place(struct sums *sums, const struct series *series, int64_t context);

/* The row that a source (see keys_source) or a stored row was added to; or NULL. */
struct sum *sums_row_at(const struct sums *sums, int64_t source);
struct sum *sums_row_of(const struct sums *sums, const struct series *series, int64_t context);

struct sum *sums_find(const struct sums *sums, const struct hash128 *key);

/* The row's name, or for a stack its id; "" if it has none. */
const char *sums_name(const struct sums *sums, struct sum *sum);

/* The order of rows by a metric, the greatest first. */
int sums_order(const struct sums *sums, const struct metric *metric, struct sum *a, struct sum *b);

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

/* The reading functions over ClickHouse. Only the files of this directory include this. */
#pragma once

#include "daemon/clickhouse/link.h"
#include "daemon/clickhouse/source.h"
#include "daemon/store/read/reader_source.h"

/* A longer list of ids is split over several queries. */
#define IDS_PER_QUERY ((size_t)50000)

struct cluster_reader {
	struct link link;
	struct buf sql, result;

	/*
	 * The rest lasts for one report. The cluster's ids are hashes, but reports want small
	 * numbers. So they get handles: the index of the id in one of these four tables, plus 1.
	 */
	struct table series, locations, modules; /* struct cluster_id */
	struct table contexts;			 /* struct cluster_context */
	struct table stats;			 /* of the processes that were listed */
	struct buf chosen; /* int64_t: the last contexts that were asked for, likely to be shown */
	struct buf stacks; /* int64_t locations of the contexts that were read */
	size_t stacks_named; /* how many of those have had their frames read */
	bool has_checked_layout;
};

struct cluster_id {
	int64_t key;
};

struct cluster_context {
	int64_t key;
	uint64_t id;
	bool is_read, cut;
	size_t first, depth; /* within the stacks */
};

/* Returns the id's handle, or 0 if memory has run out. */
int64_t cluster_handle(struct reader *reader, struct table *table, int64_t id);

/* Appends to the statement that is being written. */
#define SQL(reader, ...) buf_printf(&(reader)->cluster->sql, __VA_ARGS__)

/* " FROM db.table FINAL" */
void cluster_from(struct reader *reader, const char *table);

/*
 * Appends "COLUMN IN (...)". The values lie `stride` bytes apart. They are handles into `table`, or
 * ids if that is NULL.
 */
void cluster_put_ids(struct reader *reader, const char *column, const struct table *table,
		     const int64_t *first, size_t count, size_t stride);

/* Appends "series IN (...)" for at most IDS_PER_QUERY series, starting at index `done`. */
void cluster_put_series(struct reader *reader, struct series_set series, size_t done);
void cluster_put_pieces(struct reader *reader, const struct range *range);

/* Runs the statement. Returns its rows, valid until the next one; none after an error. */
struct cursor cluster_ask(struct reader *reader);

/* Whether another row follows. An answer that ends within a row fails the reader. */
bool cluster_has_row(struct reader *reader, const struct cursor *in);

/* For the caller to free. */
char *cluster_text(struct reader *reader, struct cursor *in);

/* Returns the context's handle. */
int64_t cluster_see_context(struct reader *reader, int64_t id, int64_t uid);

/* In the other reader_*.c files. */
DECLARE_READING(cluster, windows);
DECLARE_READING(cluster, summed_live);
DECLARE_READING(cluster, unfreed);
DECLARE_READING(cluster, ends);
DECLARE_READING(cluster, peaks);
DECLARE_READING(cluster, checks);
DECLARE_READING(cluster, live);
DECLARE_READING(cluster, levels);
DECLARE_READING(cluster, level_changes);
DECLARE_READING(cluster, residency);
DECLARE_READING(cluster, find_contexts);
DECLARE_READING(cluster, context_handles);
DECLARE_READING(cluster, context_id);
DECLARE_READING(cluster, load_location);
DECLARE_READING(cluster_read, context);

/* The reading functions over ClickHouse. Only the files of this directory include this. */
#pragma once

#include "daemon/clickhouse/link.h"
#include "daemon/clickhouse/source.h"
#include "daemon/store/read/reader_source.h"

/* More ids than this take several queries. */
#define IDS_PER_QUERY ((size_t)50000)

struct cluster_reader {
	struct link link;
	struct buf sql, result;

	/*
	 * Within one report. The cluster's ids are hashes, and reports want small numbers, so a
	 * handle is the index of the id in one of the first four tables, plus 1.
	 */
	struct table series, locations, modules; /* struct cluster_id */
	struct table contexts;			 /* struct cluster_context */
	struct table stats;			 /* of the processes that were listed */
	struct buf chosen; /* int64_t: the last contexts that were asked for, likely to be shown */
	struct buf stacks; /* int64_t locations of the contexts that were read */
	size_t stacks_named; /* how far the locations of those have been read */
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

/* 0 without memory. */
int64_t cluster_handle(struct reader *reader, struct table *table, int64_t id);

/* Starts a statement, or goes on with it. */
#define SQL(reader, ...) buf_printf(&(reader)->cluster->sql, __VA_ARGS__)

/* " FROM db.table FINAL" */
void cluster_from(struct reader *reader, const char *table);

/* Appends "COLUMN IN (...)" for a table's handles, or with NULL for ids, `stride` bytes apart. */
void cluster_put_ids(struct reader *reader, const char *column, const struct table *table,
		     const int64_t *first, size_t count, size_t stride);

/* The same for as many series, from `done` on, as one query takes. */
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

/* In reader_rows.c and reader_frames.c. */
DECLARE_READING(cluster, windows);
DECLARE_READING(cluster, summed_live);
DECLARE_READING(cluster, checks);
DECLARE_READING(cluster, live);
DECLARE_READING(cluster, levels);
DECLARE_READING(cluster, level_changes);
DECLARE_READING(cluster, find_contexts);
DECLARE_READING(cluster, context_handles);
DECLARE_READING(cluster, context_id);
DECLARE_READING(cluster, load_location);
DECLARE_READING(cluster_read, context);

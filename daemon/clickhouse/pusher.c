#include "daemon/clickhouse/pusher.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/clickhouse/schema.h"
#include "daemon/core/counters.h"
#include "daemon/core/log.h"
#include "daemon/store/db/columns.h"
#include "daemon/store/db/resolutions.h"
#include "proto/base/clock.h"

#define ROUND_KEYS 100000
#define ENTRY_KEYS 4096
/* The rows of one round are read and sent in parts, for which the tables' buffers stay this small.
 */
#define PART_BYTES ((size_t)24 << 20)

struct round {
	struct buf keys; /* struct row_key */
	int64_t last_entry, newest_entry, version;
};

static int by_key(const void *left, const void *right)
{
	const int64_t *a = left, *b = right;

	for (size_t i = 0; i < sizeof(struct row_key) / sizeof *a; i++)
		if (a[i] != b[i])
			return ORDER(a[i], b[i]);
	return 0;
}

static void list_keys(struct db *db, struct round *round)
{
	sqlite3_stmt *entry = db_query(
		db, "SELECT id, kind, resolution, owner, start_ms, keys FROM unsent ORDER BY id",
		"");
	int64_t keys[ENTRY_KEYS];

	while (BUF_COUNT(&round->keys, struct row_key) < ROUND_KEYS && db_step(db, entry)) {
		struct row_key key = {db_optional(entry, 1), db_optional(entry, 2),
				      db_optional(entry, 3), db_optional(entry, 4), 0};
		size_t count =
			columns_list(db_allocated(db, (void *)db_text(entry, 5)), keys, ENTRY_KEYS);

		for (size_t i = 0; i < count && key.table >= 0 && key.table < TABLE_COUNT; i++) {
			key.key = keys[i];
			buf_put(&round->keys, &key, sizeof key);
		}
		round->last_entry = db_optional(entry, 0);
	}
	for (int64_t id = 0; id <= RESOLUTION_BY_HOST; id++)
		buf_put(&round->keys, &(struct row_key){TABLE_RESOLUTIONS, UNKNOWN, 0, 0, id},
			sizeof(struct row_key));
	if (round->keys.failed)
		db_out_of_memory(db);
	else
		qsort(round->keys.data, BUF_COUNT(&round->keys, struct row_key),
		      sizeof(struct row_key), by_key);
}

static bool begin_round(struct pusher *pusher, struct round *round)
{
	struct cluster_rows *rows = &pusher->rows;
	struct db *db = &pusher->db;
	sqlite3_stmt *row;

	db_begin(db);
	row = db_query(db, "SELECT id, version, (SELECT max(id) FROM unsent) FROM collector", "");
	while (db_step(db, row)) {
		rows->collector = db_optional(row, 0);
		rows->version = MAX(rows->version, db_optional(row, 1));
		round->newest_entry = db_optional(row, 2);
	}
	list_keys(db, round);
	return db_end(db);
}

static size_t bytes_of(const struct cluster_rows *rows)
{
	size_t bytes = 0;

	for (size_t i = 0; i < TABLE_COUNT; i++)
		bytes += rows->tables[i].size;
	return bytes;
}

/* By the clock, so that the version still rises after a crash or a restore from a backup. */
static bool read_part(struct pusher *pusher, const struct round *round, size_t *next)
{
	const struct row_key *keys = BUF_ITEMS(&round->keys, struct row_key);
	struct cluster_rows *rows = &pusher->rows;

	rows->now_ms = wall_ms();
	rows->version = MAX(rows->version + 1, rows->now_ms * 1000);
	db_begin(&pusher->db);
	for (; *next < BUF_COUNT(&round->keys, struct row_key) && bytes_of(rows) < PART_BYTES;
	     ++*next)
		if (!*next || by_key(&keys[*next - 1], &keys[*next]) != 0)
			cluster_rows_add(rows, keys[*next]);
	return db_end(&pusher->db);
}

static int send_part(struct pusher *pusher, struct problem *problem)
{
	struct cluster_rows *rows = &pusher->rows;
	char statement[256];
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < TABLE_COUNT; i++) {
		snprintf(statement, sizeof statement, "INSERT INTO %s.%s FORMAT RowBinary",
			 pusher->daemon->config->clickhouse_database, cluster_table_names[i]);
		if (rows->tables[i].size || rows->tables[i].failed)
			rc = link_run(&pusher->link, statement, &rows->tables[i], NULL, problem);
	}
	counters.cluster_rows_sent += rc == 0 ? rows->count : 0;
	return rc;
}

static void confirm(struct db *db, uint64_t epoch UNUSED, void *argument)
{
	const struct round *round = argument;

	db_run(db, "DELETE FROM unsent WHERE id <= ?", "i", round->last_entry);
	db_run(db, "UPDATE collector SET version = ?", "i", round->version);
}

static int cannot_read(const struct pusher *pusher, struct problem *problem)
{
	return problem_set(problem, -EIO, "cannot read the database: %s", pusher->db.message);
}

static int push_round(struct pusher *pusher, struct round *round, struct problem *problem)
{
	int rc = begin_round(pusher, round) ? 0 : cannot_read(pusher, problem);

	if (rc == 0 && !pusher->rows.collector)
		rc = problem_set(problem, -EIO, "the database cannot be written");
	for (size_t next = 0; rc == 0 && next < BUF_COUNT(&round->keys, struct row_key);) {
		rc = read_part(pusher, round, &next) ? send_part(pusher, problem)
						     : cannot_read(pusher, problem);
		cluster_rows_clear(&pusher->rows, rc < 0);
	}
	round->version = pusher->rows.version;
	if (rc == 0 && round->last_entry && !writer_call(pusher->daemon->writer, confirm, round))
		rc = problem_set(problem, -EIO, "the database cannot be written");
	buf_free(&round->keys);
	return rc;
}

/* Rows that stay as they are would expire in the cluster while they are still in use. */
static void renew_lasting_rows(struct db *db, uint64_t epoch UNUSED, void *argument UNUSED)
{
	unsent_add_range(db, RANGE_OPEN - 1, RANGE_OPEN);
}

static void keep_house(struct pusher *pusher, int64_t now_ms)
{
	struct problem problem;

	if (pusher->day != now_ms / DAY_MS) {
		pusher->redefines = true;
		pusher->day = now_ms / DAY_MS;
		writer_call(pusher->daemon->writer, renew_lasting_rows, NULL);
	}
	if (llabs(now_ms - pusher->expired_ms) < HOUR_MS)
		return;
	pusher->expired_ms = now_ms;
	if (schema_expire(&pusher->link, now_ms, &problem) < 0)
		log_limited("cannot expire ClickHouse's old partitions: %s", problem.cause);
}

static int push(void *argument, struct problem *problem)
{
	struct pusher *pusher = argument;
	struct round round = {0};
	int64_t goal = UNKNOWN;
	int rc;

	do {
		if (atomic_exchange(&pusher->redefines, false))
			cluster_rows_clear(&pusher->rows, true);
		round = (struct round){0};
		rc = push_round(pusher, &round, problem);
		goal = goal == UNKNOWN ? round.newest_entry : goal;
	} while (rc == 0 && round.last_entry && round.last_entry < goal);
	if (rc == 0)
		keep_house(pusher, wall_ms());
	return rc;
}

static void free_pusher(struct pusher *pusher)
{
	cluster_rows_clear(&pusher->rows, true);
	link_close(&pusher->link);
	db_close(&pusher->db);
	free(pusher);
}

int pusher_start(const struct daemon *daemon, struct pusher **out, struct problem *problem)
{
	struct pusher *pusher = calloc(1, sizeof *pusher);
	int rc;

	if (!pusher)
		return problem_set(problem, -ENOMEM, "out of memory");
	pusher->daemon = daemon;
	pusher->day = wall_ms() / DAY_MS;
	pusher->rows = cluster_rows_new(daemon->config, &pusher->db);
	pusher->pacer = (struct pacer){.what = "write to ClickHouse",
				       .task = push,
				       .argument = pusher,
				       .interval_ms = &daemon->config->clickhouse_interval_ms};
	if ((rc = link_open(&pusher->link, daemon->config, &pusher->pacer.cancelled, problem)) <
		    0 ||
	    (rc = db_open(&pusher->db, daemon->database_path, false, problem)) < 0 ||
	    (rc = pacer_start(&pusher->pacer, problem)) < 0)
		free_pusher(pusher);
	else
		*out = pusher;
	return rc;
}

void pusher_stop(struct pusher *pusher)
{
	pacer_stop(&pusher->pacer);
	free_pusher(pusher);
}

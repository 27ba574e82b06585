#include "daemon/clickhouse/pusher.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "daemon/clickhouse/expiry.h"
#include "daemon/clickhouse/layout.h"
#include "daemon/clickhouse/schema.h"
#include "daemon/core/counters.h"
#include "daemon/core/log.h"
#include "daemon/store/read/unsent_rows.h"
#include "daemon/store/write/unsent.h"
#include "daemon/store/writer.h"
#include "proto/base/clock.h"
#include "proto/model/mib.h"

/* The rows of one round are read and sent in parts of about this size. */
#define PART_BYTES ((size_t)24 << 20)

static size_t bytes_of(const struct cluster_rows *rows)
{
	size_t bytes = 0;

	for (size_t i = 0; i < TABLE_COUNT; i++)
		bytes += rows->tables[i].size;
	return bytes;
}

static int64_t next_version(const struct cluster_rows *rows)
{
	return MAX(rows->version + 1, wall_ms() * VERSIONS_PER_MS);
}

static bool read_part(struct pusher *pusher, const struct buf *keys, size_t *next)
{
	struct cluster_rows *rows = &pusher->rows;

	rows->version = next_version(rows);
	db_begin(&pusher->db);
	while (*next < BUF_COUNT(keys, struct row_key) && bytes_of(rows) < PART_BYTES)
		cluster_rows_add(rows, BUF_ITEMS(keys, struct row_key)[(*next)++]);
	return db_end(&pusher->db);
}

static int send_table(struct pusher *pusher, size_t table, struct problem *problem)
{
	const struct buf *data = &pusher->rows.tables[table];
	struct buf statement = {.failed = data->failed};
	int rc;

	schema_put_insert(&statement, pusher->daemon->config->clickhouse_database,
			  cluster_table_names[table]);
	buf_put(&statement, data->data, data->size);
	rc = link_run_on(&pusher->link, LINK_ANY_SERVER, &statement, NULL, problem);
	buf_free(&statement);
	return rc;
}

static int send_part(struct pusher *pusher, struct problem *problem)
{
	struct cluster_rows *rows = &pusher->rows;
	int rc = layout_check(&pusher->link, problem);

	for (size_t i = 0; rc == 0 && i < TABLE_COUNT; i++)
		if (rows->tables[i].size || rows->tables[i].failed)
			rc = send_table(pusher, i, problem);
	counters.cluster_rows_sent += rc == 0 ? rows->count : 0;
	return rc;
}

static int cannot_read(const struct pusher *pusher, struct problem *problem)
{
	return problem_set(problem, -EIO, "cannot read the database: %s", pusher->db.message);
}

static int cannot_write(struct problem *problem)
{
	return problem_set(problem, -EIO, "the database cannot be written");
}

struct keep_change {
	const struct cluster_keep *keeps;
	bool resends;
};

static void store_keeps(struct db *db, void *argument)
{
	const struct keep_change *change = argument;

	unsent_set_keeps(db, change->keeps);
	if (change->resends)
		unsent_add_range(db, 0, RANGE_OPEN);
}

/* A change of the keep- settings is stored before any row is sent under it. */
static int follow_settings(struct pusher *pusher, const struct unsent_round *round,
			   struct problem *problem)
{
	struct script script = script_begin(&pusher->link, problem);
	struct cluster_rows *rows = &pusher->rows;
	struct keep_change change = {rows->keeps, false};
	int64_t now_ms = next_version(rows) / VERSIONS_PER_MS, seen_day = 0;

	if (round->keeps[RESOLUTION_COARSEST].keep_ms == UNKNOWN)
		seen_day = script_number(&script, LINK_ANY_SERVER,
					 "SELECT toUInt16(max(expires)) FROM %s.resolutions"
					 " WHERE collector = %" PRId64,
					 script.database, rows->collector);
	if (script_end(&script) < 0)
		return script.error;
	memcpy(rows->keeps, round->keeps, sizeof rows->keeps);
	for (int64_t i = 0; i < RESOLUTION_IDS; i++)
		change.resends |= expiry_follow_settings(&rows->keeps[i], i, pusher->daemon->config,
							 now_ms, seen_day);
	if (change.resends)
		cluster_rows_clear(rows, true);
	if (memcmp(rows->keeps, round->keeps, sizeof rows->keeps) != 0 &&
	    !writer_call(pusher->daemon->writer, store_keeps, &change))
		return cannot_write(problem);
	return 0;
}

static void confirm(struct db *db, void *argument)
{
	const struct unsent_round *round = argument;

	unsent_confirm(db, round->last_entry, round->version);
}

static int push_round(struct pusher *pusher, struct unsent_round *round, struct problem *problem)
{
	struct cluster_rows *rows = &pusher->rows;
	int rc = unsent_read_round(&pusher->db, round) ? 0 : cannot_read(pusher, problem);

	rows->collector = round->collector;
	rows->version = MAX(rows->version, round->version);
	if (rc == 0)
		rc = round->collector ? follow_settings(pusher, round, problem)
				      : cannot_write(problem);
	for (size_t next = 0; rc == 0 && next < BUF_COUNT(&round->keys, struct row_key);) {
		rc = read_part(pusher, &round->keys, &next) ? send_part(pusher, problem)
							    : cannot_read(pusher, problem);
		cluster_rows_clear(rows, rc < 0);
	}
	round->version = rows->version;
	if (rc == 0 && round->last_entry && !writer_call(pusher->daemon->writer, confirm, round))
		rc = cannot_write(problem);
	buf_free(&round->keys);
	return rc;
}

/* Sends running processes and their live rows again, or they would expire in the cluster. */
static void renew_lasting_rows(struct db *db, void *argument UNUSED)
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
	struct unsent_round round;
	int64_t goal = UNKNOWN;
	int rc;

	do {
		if (atomic_exchange(&pusher->redefines, false))
			cluster_rows_clear(&pusher->rows, true);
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
	pusher->rows = cluster_rows_new(&pusher->db);
	pusher->periodic =
		(struct periodic){.what = "write to ClickHouse",
				  .task = push,
				  .argument = pusher,
				  .interval_ms = &daemon->config->clickhouse_interval_ms};
	if ((rc = link_open(&pusher->link, daemon->config, &pusher->periodic.cancelled, problem)) <
		    0 ||
	    (rc = unsent_open(&pusher->db, daemon->database_path, problem)) < 0 ||
	    (rc = periodic_start(&pusher->periodic, "clickhouse", problem)) < 0)
		free_pusher(pusher);
	else
		*out = pusher;
	return rc;
}

void pusher_stop(struct pusher *pusher)
{
	periodic_stop(&pusher->periodic);
	free_pusher(pusher);
}

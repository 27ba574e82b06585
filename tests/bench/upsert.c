/*
 * The baseline for ingestion: one UPSERT for each record, 10,000 in a transaction, into a plain
 * table. Usage: upsert DATABASE CONTEXTS RECORDS recurring|new. Prints records per
 * second of elapsed time, and of CPU time.
 */
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/store/db/columns.h"
#include "proto/base/clock.h"

#define PER_TRANSACTION 10000

#define MERGE_SUM(name) #name " + excluded." #name
#define MERGE_LEAST(name) "min(" #name ", excluded." #name ")"
#define MERGE_MOST(name) "max(" #name ", excluded." #name ")"
#define MERGE_LATEST(name) "excluded." #name
#define MERGE_FIRST(name) #name
#define SET(tag, name, bits, rule, needs) ", " #name " = " MERGE_##rule(name)

static const char upsert[] = "INSERT INTO windows VALUES (0, 1, ?, ?, " TALLY_MARKS ", " FIELD_MARKS(
	MIB_FIELDS) ", ?, ?"
		    ") ON CONFLICT DO UPDATE"
		    " SET allocs = allocs + excluded.allocs, alloc_bytes = alloc_bytes + excluded.alloc_bytes,"
		    " samples = samples + excluded.samples" MIB_FIELDS(SET);

static void check(sqlite3 *db, int rc)
{
	if (rc == SQLITE_OK || rc == SQLITE_DONE)
		return;
	fprintf(stderr, "upsert: %s\n", sqlite3_errmsg(db));
	exit(1);
}

int main(int argc, char **argv)
{
	int64_t contexts, records, start_ms = wall_ms(), began_ms;
	const int histogram_at = 3 + TALLY_COLUMN_COUNT + MIB_FIELD_COUNT;
	sqlite3_stmt *statement;
	sqlite3 *db;

	if (argc != 5)
		return 2;
	contexts = strtoll(argv[2], NULL, 10);
	records = strtoll(argv[3], NULL, 10);
	if (sqlite3_open_v2(argv[1], &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL))
		check(db, SQLITE_CANTOPEN);
	check(db, sqlite3_exec(db,
			       "PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF;"
			       "PRAGMA cache_size = -8192",
			       NULL, NULL, NULL));
	check(db, sqlite3_prepare_v2(db, upsert, -1, &statement, NULL));
	began_ms = monotonic_ms();
	for (int64_t i = 0; i < records; i++) {
		int64_t minute = strcmp(argv[4], "new") == 0 ? i / contexts : 0;
		/* A program reports its contexts in an order of its own. */
		int64_t context = i * 7919 % contexts;

		if (i % PER_TRANSACTION == 0)
			check(db,
			      sqlite3_exec(db, i ? "COMMIT; BEGIN" : "BEGIN", NULL, NULL, NULL));
		sqlite3_bind_int64(statement, 1, start_ms + minute * MINUTE_MS);
		sqlite3_bind_int64(statement, 2, context);
		for (int column = 3; column < histogram_at; column++)
			sqlite3_bind_int64(statement, column, context * column % 5000);
		sqlite3_bind_int64(statement, histogram_at + 1, start_ms);
		check(db, sqlite3_step(statement));
		sqlite3_reset(statement);
	}
	check(db, sqlite3_exec(db, "COMMIT", NULL, NULL, NULL));
	printf("%f %f\n", (double)records * SECOND_MS / (double)(monotonic_ms() - began_ms),
	       (double)records * SECOND_MS / (double)clock_ms(CLOCK_PROCESS_CPUTIME_ID));
	return 0;
}

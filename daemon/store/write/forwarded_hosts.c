/*
 * Decides whether a batch is new, and notices gaps, clones and restores. An incarnation is one
 * start of a host's daemon; the SQL tables call it an epoch.
 */
#include <assert.h>
#include <inttypes.h>

#include "daemon/core/counters.h"
#include "daemon/core/log.h"
#include "daemon/store/write/forwarded.h"

struct host {
	int64_t row, running_incarnation, dropped_records, stored_ms;
	bool was_silent;
};

struct incarnation {
	int64_t number, digest; /* of its last entry that is stored */
	bool has_run; /* a daemon has made contact while this was its running incarnation */
};

static struct host find_host(struct forwarded *forwarded, const struct batch_header *header)
{
	struct host host = {.stored_ms = header->first_ms};
	struct db *db = forwarded->db;
	sqlite3_stmt *row =
		db_query(db,
			 "SELECT id, running_epoch, dropped_records, stored_ms, silent FROM hosts"
			 " WHERE name = ? AND origin = ?",
			 "ti", header->host, header->origin);

	while (db_step(db, row))
		host = (struct host){db_optional(row, 0), db_optional(row, 1), db_optional(row, 2),
				     db_optional(row, 3), db_optional(row, 4)};
	if (host.row)
		return host;
	if (db_integer(db, db_query(db, "SELECT 1 FROM hosts WHERE name = ?", "t", header->host),
		       0))
		log_limited(
			"host %s has a new database: it was reinstalled, or two hosts have that name",
			header->host);
	db_run(db,
	       "INSERT INTO hosts (name, origin, release, running_epoch, contact_ms, behind_ms,"
	       " dropped_records, stored_ms) VALUES (?, ?, '', 0, 0, 0, 0, ?)",
	       "tii", header->host, header->origin, host.stored_ms);
	host.row = sqlite3_last_insert_rowid(db->handle);
	return host;
}

static struct incarnation find_incarnation(struct db *db, int64_t origin, int64_t id)
{
	sqlite3_stmt *row = db_query(
		db, "SELECT number, digest, has_run FROM epochs WHERE origin = ? AND epoch = ?",
		"ii", origin, id);
	struct incarnation incarnation = {0};

	while (db_step(db, row))
		incarnation = (struct incarnation){db_optional(row, 0), db_optional(row, 1),
						   db_optional(row, 2)};
	return incarnation;
}

static void write_incarnation(struct forwarded *forwarded, int64_t origin, int64_t id,
			      struct incarnation incarnation)
{
	db_run(forwarded->db,
	       "REPLACE INTO epochs (origin, epoch, number, digest, has_run, contact_ms)"
	       " VALUES (?, ?, ?, ?, ?, ?)",
	       "iiiiii", origin, id, incarnation.number, incarnation.digest,
	       (int64_t)incarnation.has_run, forwarded->now_ms);
}

/* Asks the host for a snapshot of the processes that ran at or after a time. */
static void want_snapshot(struct db *db, const struct host *host, int64_t since_ms)
{
	db_run(db, "UPDATE hosts SET resync_ms = min(coalesce(resync_ms, ?1), ?1) WHERE id = ?2",
	       "ii", since_ms, host->row);
}

/* A host dates the end of a lost process back, at most to the process's last report. */
static int64_t earliest_unseen_end_ms(struct db *db, const struct host *host)
{
	int64_t reported_ms = db_integer(
		db,
		db_query(
			db,
			"SELECT min(reported_ms) FROM processes WHERE host_id = ? AND ended_ms IS NULL",
			"i", host->row),
		host->stored_ms);

	return MIN(reported_ms, host->stored_ms);
}

static void note_clone(struct db *db, const struct host *host, const struct batch_header *header)
{
	db_run(db, "UPDATE hosts SET cloned = 1 WHERE id = ? AND NOT cloned", "i", host->row);
	if (!db->error && sqlite3_changes(db->handle))
		log_limited(
			"host %s runs on a copy of another host's database; what both have sent is counted once",
			header->host);
}

/* If the host has dropped nothing, this collector must have stored the entries and lost them. */
static void note_gap(struct db *db, const struct host *host, const struct batch_header *header,
		     int64_t missing)
{
	bool is_ours = header->dropped_records <= host->dropped_records;

	db_run(db,
	       "UPDATE hosts SET gaps = gaps + 1, missing_batches = min(missing_batches, ?6 - ?2) + ?2,"
	       " gaps_since_ms = coalesce(gaps_since_ms, ?3), gaps_until_ms = ?4,"
	       " collector_restored = collector_restored OR ?5 WHERE id = ?1",
	       "iiiiii", host->row, missing, host->running_incarnation ? host->stored_ms : 0,
	       header->first_ms, (int64_t)is_ours, INT64_MAX);
	want_snapshot(db, host, earliest_unseen_end_ms(db, host));
	db_run(db, "UPDATE processes SET unconfirmed = 1 WHERE host_id = ? AND ended_ms IS NULL",
	       "i", host->row);
	counters.fleet_gaps++;
	log_limited(
		"host %s has a gap in its batches (%" PRId64 " missing): %s", header->host, missing,
		is_ours ? "this collector was restored from a backup, or they went to another collector"
			: "the host had to drop them from its outbox");
}

/* An incarnation that has been followed by another never runs again, unless the host is a clone. */
static void note_running(struct forwarded *forwarded, const struct host *host,
			 const struct batch_header *header)
{
	struct incarnation running =
		find_incarnation(forwarded->db, header->origin, header->running_incarnation);

	if (header->running_incarnation == host->running_incarnation)
		return;
	if (running.has_run)
		note_clone(forwarded->db, host, header);
	else
		want_snapshot(forwarded->db, host, host->stored_ms);
	running.has_run = true;
	write_incarnation(forwarded, header->origin, header->running_incarnation, running);
}

/*
 * `last` is the last stored number of the batch's incarnation. Numbers continue across
 * incarnations, so a new one should follow the last number of any other. Returns false after a gap.
 */
static bool check_order(struct db *db, const struct host *host, const struct batch_header *header,
			int64_t last)
{
	if (!last)
		last = db_integer(db,
				  db_query(db, "SELECT max(number) FROM epochs WHERE origin = ?",
					   "i", header->origin),
				  0);
	if (header->first > last + 1)
		note_gap(db, host, header, header->first - last - 1);
	else if (header->first <= last)
		note_clone(db, host, header);
	return header->first <= last + 1;
}

int64_t forwarded_admit(struct forwarded *forwarded, struct host_request *request)
{
	const struct batch_header *header = &request->header;
	struct host host = find_host(forwarded, header);
	struct db *db = forwarded->db;
	struct incarnation incarnation;
	bool is_new;

	assert(header->first > 0 && header->first <= header->last + 1); /* batch_decode checks it */
	note_running(forwarded, &host, header);
	incarnation = find_incarnation(db, header->origin, header->incarnation);
	if ((is_new = header->first > incarnation.number)) {
		/* A snapshot is out of date after a gap, a silence or a restart. */
		if (check_order(db, &host, header, incarnation.number) && header->has_snapshot &&
		    !host.was_silent && header->incarnation == header->running_incarnation)
			db_run(db, "UPDATE hosts SET resync_ms = NULL WHERE id = ?", "i", host.row);
		if (header->last > incarnation.number)
			incarnation = (struct incarnation){header->last, header->digest,
							   incarnation.has_run};
	}
	write_incarnation(forwarded, header->origin, header->incarnation, incarnation);
	request->stored = incarnation.number;
	request->digest = incarnation.digest;
	request->resync_ms = db_integer(
		db,
		db_query(
			db,
			"UPDATE hosts SET (release, running_epoch, contact_ms, behind_ms, dropped_records, stored_ms,"
			" silent) = (?, ?, ?, ?, ?, ?, 0) WHERE id = ? RETURNING resync_ms",
			"tiiiiii", header->release, header->running_incarnation, forwarded->now_ms,
			header->behind_ms, is_new ? header->dropped_records : host.dropped_records,
			is_new ? header->last_ms : host.stored_ms, host.row),
		UNKNOWN);
	return is_new ? host.row : 0;
}

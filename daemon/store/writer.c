#include "daemon/store/writer.h"

#include <assert.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/core/counters.h"
#include "daemon/core/log.h"
#include "daemon/store/db/migrate.h"
#include "daemon/store/db/twins.h"
#include "daemon/store/db/wal.h"
#include "daemon/store/retention/orphans.h"
#include "daemon/store/retention/retention.h"
#include "daemon/store/write/levels.h"
#include "daemon/store/write/outbox.h"
#include "daemon/store/write/unsent.h"
#include "proto/base/clock.h"

#define IDLE_CHECK_MS SECOND_MS
#define READERS_CHECK_MS 5
/* Under load, retention gets about as much time as the job before it took, within these bounds. */
#define LEAST_RETENTION_MS 20
#define MOST_RETENTION_MS 500

struct writer {
	struct db db;
	orphans_listener *after_orphans;
	struct wal wal;
	struct retention retention;
	struct table shortages; /* of the job being written */
	bool prepared, data_waits;

	struct worker worker; /* its lock also guards `error`, and the outcome of each job */
	char error[256];
};

static void note_outcome(struct writer *writer, enum writer_job_kind kind, bool committed)
{
	const char *message = committed ? "" : writer->db.message;

	counters.commits += committed;
	counters.failed_commits += !committed;
	if (kind == JOB_ADDS_DATA)
		writer->data_waits = !committed;
	else if (writer->data_waits)
		return;
	if (committed && writer->error[0])
		log_limited("the database can be written again");
	else if (!committed && !writer->error[0])
		log_limited(
			"cannot write to the database: %s; senders keep their data until it works",
			message);
	worker_lock(&writer->worker);
	snprintf(writer->error, sizeof writer->error, "%s", message);
	worker_unlock(&writer->worker);
}

/* The first transaction that succeeds also cleans up after the daemon's previous run. */
static void begin(struct writer *writer)
{
	struct db *db = &writer->db;

	db_begin(db);
	if (writer->prepared)
		return;
	retention_set_window(db, writer->retention.config->window_ms);
	db_run(db,
	       "UPDATE processes SET state = 'disconnected'"
	       " WHERE ended_ms IS NULL AND state = 'running' AND host_id IS NULL",
	       "");
	outbox_prepare(db);
	unsent_prepare(db);
}

/* After an error, it rolls back instead. */
static bool commit(struct writer *writer)
{
	bool committed;

	levels_flush(&writer->db);
	outbox_seal(&writer->db);
	unsent_seal(&writer->db);
	committed = db_end(&writer->db);
	writer->prepared |= committed;
	writer->db.generation += !committed;
	return committed;
}

static bool end(struct writer *writer, enum writer_job_kind kind)
{
	bool committed = commit(writer);

	writer->db.generation += kind == JOB_REMOVES_ORPHANS;
	note_outcome(writer, kind, committed);
	if (committed && kind == JOB_REMOVES_ORPHANS)
		writer->after_orphans(writer->retention.config, &writer->db);
	return committed;
}

/* Gives retention some time. Returns whether it has more to do. */
static bool expire(struct writer *writer, int64_t budget_ms)
{
	struct retention *retention = &writer->retention;

	writer->db.error = 0;
	if (!retention_is_due(retention, &writer->db))
		return false;
	begin(writer);
	retention_step(retention, &writer->db, monotonic_ms() + budget_ms);
	if (end(writer, retention->removed_orphans ? JOB_REMOVES_ORPHANS : JOB_PLAIN))
		return retention->unfinished;
	retention_start_over(retention);
	return false;
}

static void make_room(struct writer *writer)
{
	writer->db.error = 0;
	while (retention_is_over(&writer->retention, &writer->db) &&
	       expire(writer, MOST_RETENTION_MS))
		wal_tend(&writer->wal);
}

/* Runs the job in a new transaction, which it leaves open. */
static void attempt(struct writer *writer, struct writer_job *job)
{
	struct db *db = &writer->db;

	table_free(&writer->shortages);
	begin(writer);
	if (job->kind == JOB_ADDS_DATA && retention_is_over(&writer->retention, db))
		db_fail(db, SQLITE_FULL,
			db->unsent
				? "rows that ClickHouse lacks, or today's, fill max-disk; raise it"
				: "the rows of running processes alone fill max-disk; raise it, or stop profiling some");
	else
		job->write(db, job->argument);
}

/* If new stacks found no room and old builds can make some, the job starts again after that. */
static void attempt_with_room(struct writer *writer, struct writer_job *job)
{
	struct db *db = &writer->db;
	bool has_folded = true;

	for (attempt(writer, job); has_folded && writer->shortages.count; attempt(writer, job)) {
		struct buf series = {0};

		retention_choose_old_builds(&writer->retention, db, &writer->shortages, &series);
		if (!series.size)
			return;
		db_fail(db, SQLITE_ABORT, "");
		commit(writer);
		begin(writer);
		has_folded = retention_fold_old_builds(db, &series);
		has_folded &= end(writer, JOB_REMOVES_ORPHANS);
		buf_free(&series);
	}
}

static void count_shortages(const struct writer *writer)
{
	TABLE_FOREACH (struct shortage, shortage, &writer->shortages)
		counters.limit_contexts += shortage->stacks;
	if (writer->shortages.count)
		log_limited(
			"a user has reached max-contexts; their new stacks share the overflow context");
}

static void run_job(struct writer *writer, struct writer_job *job)
{
	struct db *db = &writer->db;
	bool committed;

	if (job->kind == JOB_ADDS_DATA)
		make_room(writer);
	attempt_with_room(writer, job);
	if (job->kind == JOB_REMOVES_ORPHANS)
		orphans_remove(db);
	if ((committed = end(writer, job->kind)))
		count_shortages(writer);

	worker_lock(&writer->worker);
	job->committed = committed;
	assert(!job->finished);
	job->finished = true;
	if (job->done)
		job->done(job);
	worker_notify(&writer->worker);
	worker_unlock(&writer->worker);
}

static void *run(void *argument)
{
	struct writer *writer = argument;
	int64_t wait_ms = 0;

	for (;;) {
		/* Read first, so that a job that was submitted before the stop is not missed. */
		bool stopping = writer->worker.stopping, has_more;
		struct writer_job *job = worker_take(&writer->worker, monotonic_ms() + wait_ms);
		int64_t start_ms = monotonic_ms(), spent_ms;

		if (!job && stopping)
			return NULL;
		if (job)
			run_job(writer, job);
		spent_ms = monotonic_ms() - start_ms;
		has_more =
			expire(writer, MIN(MAX(spent_ms, LEAST_RETENTION_MS), MOST_RETENTION_MS));
		wait_ms = wal_tend(&writer->wal) ? READERS_CHECK_MS : IDLE_CHECK_MS;
		if (has_more)
			wait_ms = 0;
	}
}

/* From here on, each transaction notes its changes for the collector, or for ClickHouse. */
static int watch_changes(struct db *db, const struct config *config, struct problem *problem)
{
	if (config->upstream)
		db->outbox = db_allocated(db, outbox_new(config));
	if (config->clickhouse)
		unsent_watch(db);
	return db->error ? problem_set(problem, -EIO, "cannot watch the database: %s", db->message)
			 : 0;
}

static void close_db(struct db *db)
{
	db_close(db);
	outbox_free(db->outbox);
	unsent_free(db->unsent);
}

int writer_start(const struct config *config, const char *path, orphans_listener *after_orphans,
		 struct writer **out, struct problem *problem)
{
	struct writer *writer = calloc(1, sizeof *writer);
	int rc;

	if (!writer)
		return problem_set(problem, -ENOMEM, "out of memory");
	writer->retention = retention_new(config);
	writer->after_orphans = after_orphans;
	worker_init(&writer->worker, "writer");
	if ((rc = db_open(&writer->db, path, true, problem)) < 0)
		goto free_writer;
	writer->db.is_scratch = config->is_scratch;
	if ((rc = migrate(&writer->db, path, problem)) < 0 ||
	    (rc = watch_changes(&writer->db, config, problem)) < 0)
		goto close_db;
	writer->shortages = TABLE_OF(struct shortage);
	twins_note_unused(&writer->db);
	writer->db.generation = 1;
	writer->db.shortages = &writer->shortages;
	wal_watch(&writer->wal, &writer->db);
	expire(writer, LEAST_RETENTION_MS);
	if ((rc = worker_start(&writer->worker, run, writer, problem)) < 0)
		goto close_db;
	*out = writer;
	return 0;

close_db:
	close_db(&writer->db);
free_writer:
	free(writer);
	return rc;
}

void writer_stop(struct writer *writer)
{
	worker_stop(&writer->worker);
	close_db(&writer->db);
	retention_free(&writer->retention);
	table_free(&writer->shortages);
	free(writer);
}

void writer_submit(struct writer *writer, struct writer_job *job)
{
	job->finished = false;
	worker_give(&writer->worker, &job->work, SIZE_MAX);
}

bool writer_wait(struct writer *writer, struct writer_job *job)
{
	worker_lock(&writer->worker);
	while (!job->finished)
		worker_wait(&writer->worker, NO_DEADLINE);
	worker_unlock(&writer->worker);
	return job->committed;
}

bool writer_call(struct writer *writer, writer_function *write, void *argument)
{
	struct writer_job job = {.write = write, .argument = argument};

	writer_submit(writer, &job);
	return writer_wait(writer, &job);
}

struct outbox *writer_outbox(const struct writer *writer)
{
	return writer->db.outbox;
}

void writer_last_error(struct writer *writer, char *out, size_t size)
{
	worker_lock(&writer->worker);
	snprintf(out, size, "%s", writer->error);
	worker_unlock(&writer->worker);
}

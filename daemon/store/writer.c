#include "daemon/store/writer.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/counters.h"
#include "daemon/log.h"
#include "daemon/store/migrate.h"
#include "daemon/store/retention.h"
#include "proto/util/clock.h"

#define EXPIRE_EVERY_MS MINUTE_MS

struct writer {
	struct db db;
	uint64_t epoch;
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	TAILQ_HEAD(, writer_job) jobs;
	bool stopping;
	char error[256];
};

static bool transact(struct writer *writer, writer_function *write, void *argument)
{
	struct db *db = &writer->db;
	bool committed;

	db_begin(db);
	write(db, writer->epoch, argument);
	committed = db_end(db);
	if (committed) {
		counters.commits++;
	} else {
		counters.failed_commits++;
		writer->epoch++;
	}
	if (committed && writer->error[0])
		log_line("the database can be written again");
	else if (!committed && !writer->error[0])
		log_line("cannot write to the database: %s; senders keep their data until it works",
			 db->message);
	pthread_mutex_lock(&writer->lock);
	snprintf(writer->error, sizeof writer->error, "%s", committed ? "" : db->message);
	pthread_mutex_unlock(&writer->lock);
	return committed;
}

static void expire(struct db *db, uint64_t epoch UNUSED, void *argument UNUSED)
{
	retention_expire(db, wall_ms());
}

/* Returns NULL when stopping, or at the deadline. */
static struct writer_job *next_job(struct writer *writer, int64_t deadline_ms, bool *stopping)
{
	struct timespec deadline = timespec_of_ms(deadline_ms);
	struct writer_job *job;

	pthread_mutex_lock(&writer->lock);
	while (!(job = TAILQ_FIRST(&writer->jobs)) && !writer->stopping &&
	       pthread_cond_clockwait(&writer->changed, &writer->lock, CLOCK_MONOTONIC,
				      &deadline) == 0)
		;
	if (job)
		TAILQ_REMOVE(&writer->jobs, job, link);
	*stopping = !job && writer->stopping;
	pthread_mutex_unlock(&writer->lock);
	return job;
}

static void *run(void *argument)
{
	struct writer *writer = argument;
	int64_t expire_ms = monotonic_ms() + EXPIRE_EVERY_MS;
	bool stopping = false;

	while (!stopping) {
		struct writer_job *job = next_job(writer, expire_ms, &stopping);

		if (job) {
			bool committed = transact(writer, job->write, job->argument);

			pthread_mutex_lock(&writer->lock);
			job->committed = committed;
			job->finished = true;
			if (job->done)
				job->done(job);
			pthread_cond_broadcast(&writer->changed);
			pthread_mutex_unlock(&writer->lock);
		}
		if (monotonic_ms() >= expire_ms) {
			if (!writer->error[0])
				transact(writer, expire, NULL);
			expire_ms = monotonic_ms() + EXPIRE_EVERY_MS;
		}
	}
	return NULL;
}

static int prepare(struct db *db, const char *path, int64_t window_ms, struct problem *problem)
{
	int rc = migrate(db, path, problem);

	if (rc < 0)
		return rc;
	db_begin(db);
	retention_set_window(db, window_ms);
	retention_expire(db, wall_ms());
	db_run(db, "UPDATE processes SET state = 'disconnected' WHERE ended_ms IS NULL", "");
	if (db_end(db))
		return 0;
	problem_describe(problem, "cannot write to %s: %s", path, db->message);
	problem_hint(problem, "check the disk's free space and the file's permissions");
	return -EIO;
}

int writer_start(const char *path, int64_t window_ms, struct writer **out, struct problem *problem)
{
	struct writer *writer = calloc(1, sizeof *writer);
	int rc;

	if (!writer)
		return problem_set(problem, -ENOMEM, "out of memory");
	writer->epoch = 1;
	TAILQ_INIT(&writer->jobs);
	pthread_mutex_init(&writer->lock, NULL);
	pthread_cond_init(&writer->changed, NULL);
	if ((rc = db_open(&writer->db, path, true, problem)) < 0)
		goto free_writer;
	if ((rc = prepare(&writer->db, path, window_ms, problem)) < 0)
		goto close_db;
	if ((rc = -pthread_create(&writer->thread, NULL, run, writer)) < 0) {
		problem_describe(problem, "cannot start a thread: %s", strerror(-rc));
		goto close_db;
	}
	*out = writer;
	return 0;

close_db:
	db_close(&writer->db);
free_writer:
	free(writer);
	return rc;
}

void writer_stop(struct writer *writer)
{
	pthread_mutex_lock(&writer->lock);
	writer->stopping = true;
	pthread_cond_broadcast(&writer->changed);
	pthread_mutex_unlock(&writer->lock);
	pthread_join(writer->thread, NULL);
	db_close(&writer->db);
	free(writer);
}

void writer_submit(struct writer *writer, struct writer_job *job)
{
	pthread_mutex_lock(&writer->lock);
	job->finished = false;
	TAILQ_INSERT_TAIL(&writer->jobs, job, link);
	pthread_cond_broadcast(&writer->changed);
	pthread_mutex_unlock(&writer->lock);
}

bool writer_wait(struct writer *writer, struct writer_job *job)
{
	pthread_mutex_lock(&writer->lock);
	while (!job->finished)
		pthread_cond_wait(&writer->changed, &writer->lock);
	pthread_mutex_unlock(&writer->lock);
	return job->committed;
}

bool writer_call(struct writer *writer, writer_function *write, void *argument)
{
	struct writer_job job = {.write = write, .argument = argument};

	writer_submit(writer, &job);
	return writer_wait(writer, &job);
}

void writer_last_error(struct writer *writer, char *out, size_t size)
{
	pthread_mutex_lock(&writer->lock);
	snprintf(out, size, "%s", writer->error);
	pthread_mutex_unlock(&writer->lock);
}

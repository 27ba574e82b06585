#include "daemon/ingest/table_reader.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>

#include "daemon/ingest/table_store.h"
#include "proto/base/clock.h"

#define CHECK_END_EVERY_MS SECOND_MS
/* Live blocks age, so unchanged tables are reported too: at most one row in this time. */
#define REPEAT_ROW_MS 10
#define STOP_PATIENCE_MS (2 * SECOND_MS)

TAILQ_HEAD(table_list, read_table);

struct table_reader {
	pthread_t thread;
	struct event *news;

	/* The thread's own. */
	struct table_list tables;
	int64_t check_end_ms, rows;

	pthread_mutex_t lock; /* for the rest */
	pthread_cond_t changed;
	struct table_list added;
	uint64_t round_asked, round_done, commits_done;
	bool is_woken, reads_all, awaits_commit, stopping;
	const struct table_delivery *delivery;
	bool is_accepted;
	uint64_t commit;
};

static bool hand_over(struct table_reader *reader, const struct table_delivery *delivery,
		      uint64_t *commit)
{
	bool is_accepted;

	pthread_mutex_lock(&reader->lock);
	reader->delivery = delivery;
	reader->is_accepted = false;
	if (!reader->stopping)
		event_active(reader->news, 0, 0);
	while (reader->delivery && !reader->stopping)
		pthread_cond_wait(&reader->changed, &reader->lock);
	reader->delivery = NULL;
	is_accepted = reader->is_accepted;
	*commit = reader->commit;
	pthread_mutex_unlock(&reader->lock);
	return is_accepted;
}

static bool deliver(struct table_watch *watch, const struct buf *messages, bool is_last,
		    uint64_t *commit)
{
	struct read_table *table = (struct read_table *)watch;

	return hand_over(table->reader, &(struct table_delivery){table, messages, is_last, 0},
			 commit);
}

static void let_go(struct table_reader *reader, struct read_table *table, enum table_fate fate)
{
	bool stopping;

	pthread_mutex_lock(&reader->lock);
	stopping = reader->stopping;
	pthread_mutex_unlock(&reader->lock);
	/* A reading that the daemon's stop has cut short is left to the next daemon. */
	if (table->watch.is_kept && (fate == TABLE_IS_DONE || !stopping))
		table_store_remove(table->watch.fd, &table->watch.peer);
	TAILQ_REMOVE(&reader->tables, table, link);
	table_watch_close(&table->watch);
	hand_over(reader, &(struct table_delivery){table, .fate = fate}, &(uint64_t){0});
}

/* Returns when the next round is due, and the first commit that a table waits for. */
static int64_t visit_all(struct table_reader *reader, struct table_visit *visit, uint64_t *awaited)
{
	int64_t due_ms, rows = 0;

	if (monotonic_ms() >= reader->check_end_ms) {
		visit->checks_end = true;
		reader->check_end_ms =
			(monotonic_ms() / CHECK_END_EVERY_MS + 1) * CHECK_END_EVERY_MS;
	}
	due_ms = reader->check_end_ms;
	visit->repeat_after_ms = reader->rows * REPEAT_ROW_MS;
	*awaited = UINT64_MAX;
	for (struct read_table *table = TAILQ_FIRST(&reader->tables), *next; table; table = next) {
		struct table_watch *watch = &table->watch;
		enum table_fate fate;

		next = TAILQ_NEXT(table, link);
		if (!watch->has_begun && !watch->is_kept)
			watch->is_kept = table_store_add(watch->fd, &watch->peer);
		visit->now_ms = monotonic_ms();
		if ((fate = table_watch_visit(watch, visit)) != TABLE_STAYS) {
			let_go(reader, table, fate);
			continue;
		}
		rows += 1 + (int64_t)watch->live_contexts;
		if (watch->commit)
			*awaited = MIN(*awaited, watch->commit);
		if (!watch->has_ended)
			due_ms = MIN(due_ms, watch->due_ms);
	}
	reader->rows = rows;
	return due_ms;
}

static void close_all(struct table_reader *reader)
{
	struct read_table *table;

	TAILQ_FOREACH (table, &reader->tables, link) {
		struct table_watch *watch = &table->watch;

		if (watch->is_kept && watch->has_ended && watch->commit <= reader->commits_done)
			table_store_remove(watch->fd, &watch->peer);
		table_watch_close(watch);
	}
}

static void *run(void *argument)
{
	struct table_reader *reader = argument;

	pthread_mutex_lock(&reader->lock);
	while (!reader->stopping) {
		uint64_t round = reader->round_asked, awaited;
		struct table_visit visit = {.checks_end = round != reader->round_done,
					    .reads_all = reader->reads_all,
					    .commits_done = reader->commits_done,
					    .deliver = deliver};
		struct timespec due;

		TAILQ_CONCAT(&reader->tables, &reader->added, link);
		reader->is_woken = reader->reads_all = false;
		pthread_mutex_unlock(&reader->lock);
		due = timespec_of_ms(visit_all(reader, &visit, &awaited));
		pthread_mutex_lock(&reader->lock);
		if (round != reader->round_done && !reader->stopping)
			event_active(reader->news, 0, 0);
		reader->round_done = round;
		reader->awaits_commit = awaited != UINT64_MAX;
		if (!reader->is_woken && awaited > reader->commits_done)
			pthread_cond_clockwait(&reader->changed, &reader->lock, CLOCK_MONOTONIC,
					       &due);
	}
	TAILQ_CONCAT(&reader->tables, &reader->added, link);
	pthread_mutex_unlock(&reader->lock);
	close_all(reader);
	return NULL;
}

static void wake_and_unlock(struct table_reader *reader)
{
	reader->is_woken = true;
	pthread_cond_signal(&reader->changed);
	pthread_mutex_unlock(&reader->lock);
}

struct table_reader *table_reader_start(struct event *news, uint64_t commits_done)
{
	struct table_reader *reader = malloc(sizeof *reader);

	if (!reader)
		return NULL;
	*reader = (struct table_reader){.news = news,
					.lock = PTHREAD_MUTEX_INITIALIZER,
					.changed = PTHREAD_COND_INITIALIZER,
					.commits_done = commits_done};
	TAILQ_INIT(&reader->tables);
	TAILQ_INIT(&reader->added);
	if (pthread_create(&reader->thread, NULL, run, reader) == 0)
		return reader;
	free(reader);
	return NULL;
}

bool table_reader_stop(struct table_reader *reader)
{
	struct timespec deadline = timespec_of_ms(wall_ms() + STOP_PATIENCE_MS);

	pthread_mutex_lock(&reader->lock);
	reader->stopping = true;
	wake_and_unlock(reader);
	if (pthread_timedjoin_np(reader->thread, NULL, &deadline) != 0)
		return false;
	free(reader);
	return true;
}

void table_reader_add(struct table_reader *reader, struct read_table *table)
{
	table->reader = reader;
	pthread_mutex_lock(&reader->lock);
	TAILQ_INSERT_TAIL(&reader->added, table, link);
	wake_and_unlock(reader);
}

void table_reader_hurry(struct read_table *table)
{
	table->watch.is_announced = true;
	pthread_mutex_lock(&table->reader->lock);
	wake_and_unlock(table->reader);
}

void table_reader_ask(struct table_reader *reader, uint64_t round, bool reads_all)
{
	pthread_mutex_lock(&reader->lock);
	reader->round_asked = round;
	reader->reads_all |= reads_all;
	wake_and_unlock(reader);
}

bool table_reader_has_done(struct table_reader *reader, uint64_t round)
{
	bool has_done;

	pthread_mutex_lock(&reader->lock);
	/* A reader that began after the round was asked for has no part in it. */
	has_done = reader->round_done >= MIN(round, reader->round_asked);
	pthread_mutex_unlock(&reader->lock);
	return has_done;
}

void table_reader_note_commit(struct table_reader *reader, uint64_t commits_done)
{
	pthread_mutex_lock(&reader->lock);
	reader->commits_done = commits_done;
	if (reader->awaits_commit)
		pthread_cond_signal(&reader->changed);
	pthread_mutex_unlock(&reader->lock);
}

const struct table_delivery *table_reader_delivery(struct table_reader *reader)
{
	const struct table_delivery *delivery;

	pthread_mutex_lock(&reader->lock);
	delivery = reader->delivery;
	pthread_mutex_unlock(&reader->lock);
	return delivery;
}

void table_reader_answer(struct table_reader *reader, bool is_accepted, uint64_t commit)
{
	pthread_mutex_lock(&reader->lock);
	assert(reader->delivery);
	reader->delivery = NULL;
	reader->is_accepted = is_accepted;
	reader->commit = commit;
	pthread_cond_signal(&reader->changed);
	pthread_mutex_unlock(&reader->lock);
}

#include "daemon/ingest/table_reader.h"

#include <assert.h>
#include <stdlib.h>

#include "daemon/core/worker.h"
#include "daemon/ingest/table_store.h"
#include "proto/base/clock.h"

#define CHECK_END_EVERY_MS SECOND_MS
/* Live blocks age, so unchanged tables are reported too: at most one row in this time. */
#define REPEAT_ROW_MS 10
#define STOP_PATIENCE_MS (2 * SECOND_MS)

TAILQ_HEAD(table_list, read_table);

struct table_reader {
	struct event *news;

	/* The thread's own. */
	struct table_list tables;
	int64_t check_end_ms, rows;

	struct worker worker; /* its lock guards the rest */
	struct table_list added;
	uint64_t round_asked, round_done, commits_done;
	bool reads_all, awaits_commit;
	const struct table_delivery *delivery;
	bool is_accepted;
	uint64_t commit;
};

static bool hand_over(struct table_reader *reader, const struct table_delivery *delivery,
		      uint64_t *commit)
{
	bool is_accepted;

	worker_lock(&reader->worker);
	reader->delivery = delivery;
	reader->is_accepted = false;
	if (!reader->worker.stopping)
		event_active(reader->news, 0, 0);
	while (reader->delivery && !reader->worker.stopping)
		worker_wait(&reader->worker, NO_DEADLINE);
	reader->delivery = NULL;
	is_accepted = reader->is_accepted;
	*commit = reader->commit;
	worker_unlock(&reader->worker);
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
	/* A reading that the daemon's stop has cut short is left to the next daemon. */
	if (table->watch.is_kept && (fate == TABLE_IS_DONE || !reader->worker.stopping))
		table_store_remove(table->watch.fd, &table->watch.peer,
				   table->watch.is_rollup_kept);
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
		if (watch->is_kept && !watch->is_rollup_kept && watch->residency.is_rollup_valid)
			watch->is_rollup_kept = table_store_add_rollup(watch->fd, &watch->peer,
								       watch->residency.rollup_fd);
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
			table_store_remove(watch->fd, &watch->peer, watch->is_rollup_kept);
		table_watch_close(watch);
	}
}

static void *run(void *argument)
{
	struct table_reader *reader = argument;

	worker_lock(&reader->worker);
	while (!reader->worker.stopping) {
		uint64_t round = reader->round_asked, awaited;
		struct table_visit visit = {.checks_end = round != reader->round_done,
					    .reads_all = reader->reads_all,
					    .commits_done = reader->commits_done,
					    .deliver = deliver};
		int64_t due_ms;

		TAILQ_CONCAT(&reader->tables, &reader->added, link);
		reader->worker.woken = reader->reads_all = false;
		worker_unlock(&reader->worker);
		due_ms = visit_all(reader, &visit, &awaited);
		worker_lock(&reader->worker);
		if (round != reader->round_done && !reader->worker.stopping)
			event_active(reader->news, 0, 0);
		reader->round_done = round;
		reader->awaits_commit = awaited != UINT64_MAX;
		if (!reader->worker.woken && awaited > reader->commits_done)
			worker_wait(&reader->worker, due_ms);
	}
	TAILQ_CONCAT(&reader->tables, &reader->added, link);
	worker_unlock(&reader->worker);
	close_all(reader);
	return NULL;
}

struct table_reader *table_reader_start(struct event *news, uint64_t commits_done)
{
	struct table_reader *reader = malloc(sizeof *reader);

	if (!reader)
		return NULL;
	*reader = (struct table_reader){.news = news, .commits_done = commits_done};
	TAILQ_INIT(&reader->tables);
	TAILQ_INIT(&reader->added);
	worker_init(&reader->worker, "tables");
	if (worker_start(&reader->worker, run, reader, &(struct problem){0}) == 0)
		return reader;
	free(reader);
	return NULL;
}

bool table_reader_stop(struct table_reader *reader)
{
	if (!worker_stop_within(&reader->worker, STOP_PATIENCE_MS))
		return false;
	free(reader);
	return true;
}

void table_reader_add(struct table_reader *reader, struct read_table *table)
{
	table->reader = reader;
	worker_lock(&reader->worker);
	TAILQ_INSERT_TAIL(&reader->added, table, link);
	worker_wake_and_unlock(&reader->worker);
}

void table_reader_hurry(struct read_table *table)
{
	table->watch.is_announced = true;
	worker_wake(&table->reader->worker);
}

void table_reader_ask(struct table_reader *reader, uint64_t round, bool reads_all)
{
	worker_lock(&reader->worker);
	reader->round_asked = round;
	reader->reads_all |= reads_all;
	worker_wake_and_unlock(&reader->worker);
}

bool table_reader_has_done(struct table_reader *reader, uint64_t round)
{
	bool has_done;

	worker_lock(&reader->worker);
	/* A reader that began after the round was asked for has no part in it. */
	has_done = reader->round_done >= MIN(round, reader->round_asked);
	worker_unlock(&reader->worker);
	return has_done;
}

void table_reader_note_commit(struct table_reader *reader, uint64_t commits_done)
{
	worker_lock(&reader->worker);
	reader->commits_done = commits_done;
	if (reader->awaits_commit)
		worker_notify(&reader->worker);
	worker_unlock(&reader->worker);
}

const struct table_delivery *table_reader_delivery(struct table_reader *reader)
{
	const struct table_delivery *delivery;

	worker_lock(&reader->worker);
	delivery = reader->delivery;
	worker_unlock(&reader->worker);
	return delivery;
}

void table_reader_answer(struct table_reader *reader, bool is_accepted, uint64_t commit)
{
	worker_lock(&reader->worker);
	assert(reader->delivery);
	reader->delivery = NULL;
	reader->is_accepted = is_accepted;
	reader->commit = commit;
	worker_notify(&reader->worker);
	worker_unlock(&reader->worker);
}

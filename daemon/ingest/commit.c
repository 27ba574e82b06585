#include "daemon/ingest/commit.h"

#include <assert.h>

#include "daemon/core/counters.h"
#include "daemon/core/timer.h"
#include "proto/base/clock.h"

/*
 * Reports that arrive within this time share a commit. The time is twice what the last commit took,
 * because a row costs one write however many reports were merged into it.
 */
#define LEAST_SPACING_MS 200
#define MOST_SPACING_MS 600
#define FIRST_RETRY_MS 2
#define LAST_RETRY_MS SECOND_MS
/* Changes are committed at once at 1/32 of max-memory, and reading stops at 1/8. */
#define COMMIT_AT_PART 32
#define PAUSE_AT_PART 8

static void set_paused(struct ingest *ingest, bool paused)
{
	if (ingest->paused == paused)
		return;
	ingest->paused = paused;
	counters.ingest_pauses += paused;
	ingest->on_pause_change(ingest);
}

/* After a failure, `writing` still holds its changes, which go before any later ones. */
static void submit(struct ingest *ingest)
{
	assert(!ingest->is_writing);
	if (changes_are_empty(&ingest->writing)) {
		ingest->writing = ingest->filling;
		ingest->filling = changes_new();
		ingest->commits_started++;
		ingest->hurry = false;
		set_paused(ingest, false);
	}
	ingest->last_commit_ms = monotonic_ms();
	ingest->writing.max_contexts = ingest->daemon->config->max_contexts;
	ingest->is_writing = true;
	writer_submit(ingest->daemon->writer, &ingest->job);
}

void commit_soon(struct ingest *ingest)
{
	int64_t bytes = (int64_t)changes_bytes(&ingest->filling);
	int64_t max_memory = ingest->daemon->config->max_memory;

	if (bytes >= max_memory / PAUSE_AT_PART)
		set_paused(ingest, true);
	if (!changes_are_empty(&ingest->writing) || changes_are_empty(&ingest->filling))
		return;
	if (ingest->hurry || bytes >= max_memory / COMMIT_AT_PART)
		timer_set(ingest->commit_timer, 0);
	else if (!evtimer_pending(ingest->commit_timer, NULL))
		timer_set(ingest->commit_timer,
			  ingest->last_commit_ms + ingest->spacing_ms - monotonic_ms());
}

static bool finish(struct ingest *ingest)
{
	ingest->is_writing = false;
	if (!writer_wait(ingest->daemon->writer, &ingest->job))
		return false;
	TABLE_FOREACH (struct process_change, change, &ingest->writing.processes) {
		if (change->reported) {
			change->key->committed_batch = change->info.batch;
			catalog_settle_series(change->key->series);
		}
	}
	TABLE_FOREACH (struct import_change, change, &ingest->writing.imports)
		catalog_settle_series(change->series);
	if (ingest->writing.added_locations)
		symbolizer_wake(ingest->daemon->symbolizer);
	changes_clear(&ingest->writing, &ingest->catalog);
	ingest->commits_done++;
	assert(ingest->commits_done == ingest->commits_started);
	ingest->spacing_ms =
		MIN(MAX(2 * (monotonic_ms() - ingest->last_commit_ms), LEAST_SPACING_MS),
		    MOST_SPACING_MS);
	ingest->on_commit(ingest);
	return true;
}

static void on_timer(evutil_socket_t fd UNUSED, short events UNUSED, void *argument)
{
	struct ingest *ingest = argument;

	if (!ingest->is_writing &&
	    !(changes_are_empty(&ingest->writing) && changes_are_empty(&ingest->filling)))
		submit(ingest);
}

static void on_written(evutil_socket_t fd UNUSED, short events UNUSED, void *argument)
{
	struct ingest *ingest = argument;

	if (finish(ingest)) {
		ingest->retry_ms = 0;
		commit_soon(ingest);
	} else {
		ingest->retry_ms = MIN(MAX(2 * ingest->retry_ms, FIRST_RETRY_MS), LAST_RETRY_MS);
		timer_set(ingest->commit_timer, ingest->retry_ms);
	}
}

static void wake_loop(struct writer_job *job)
{
	struct ingest *ingest = (void *)((char *)job - offsetof(struct ingest, job));

	event_active(ingest->written, 0, 0);
}

bool commit_start(struct ingest *ingest)
{
	struct event_base *base = ingest->daemon->base;

	ingest->filling = ingest->writing = changes_new();
	ingest->job = (struct writer_job){.write = changes_write,
					  .done = wake_loop,
					  .argument = &ingest->writing,
					  .kind = JOB_ADDS_DATA};
	ingest->commit_timer = evtimer_new(base, on_timer, ingest);
	ingest->written = evtimer_new(base, on_written, ingest);
	return ingest->commit_timer && ingest->written;
}

bool commit_stop(struct ingest *ingest)
{
	if (ingest->is_writing)
		finish(ingest);
	while (!changes_are_empty(&ingest->writing) || !changes_are_empty(&ingest->filling)) {
		submit(ingest);
		if (!finish(ingest))
			return false;
	}
	return true;
}

void commit_free(struct ingest *ingest)
{
	changes_clear(&ingest->filling, &ingest->catalog);
	changes_clear(&ingest->writing, &ingest->catalog);
	event_free_if_any(ingest->commit_timer);
	event_free_if_any(ingest->written);
}

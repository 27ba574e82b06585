#include "daemon/ingest/processes.h"

#include <assert.h>
#include <errno.h>
#include <jansson.h>
#include <stdlib.h>

#include "daemon/core/timer.h"
#include "daemon/ingest/cgroup.h"
#include "daemon/ingest/commit.h"
#include "daemon/ingest/limits.h"
#include "daemon/ingest/liveness.h"
#include "daemon/store/write/items.h"
#include "daemon/store/write/totals.h"
#include "proto/base/clock.h"
#include "proto/base/text.h"

#define SWEEP_EVERY_MS SECOND_MS
/* A dying process closes its socket a moment before it is gone. */
#define SWEEP_AFTER_DISCONNECT_MS 10

/* Holds a reference to each stored process that has not ended. */
struct watched {
	struct process_item *key;
};

static bool has_ended(const struct process_item *process)
{
	return process->info.ended_ms != UNKNOWN;
}

static bool is_dumped(const struct process_item *process)
{
	return series_dump_traits(&process->series->info);
}

static void watch(struct ingest *ingest, struct process_item *process)
{
	bool added;

	if (!has_ended(process) && table_insert(&ingest->watched, &process, &added) && added)
		catalog_hold(&process->item);
}

static void set_state(struct ingest *ingest, struct process_item *process, enum process_state state,
		      int64_t ended_ms)
{
	struct process before = process->info;

	process->info.state = state;
	process->info.ended_ms = ended_ms;
	if (changes_note_process(&ingest->filling, process))
		commit_soon(ingest);
	else
		process->info = before;
}

void processes_note_unread(struct ingest *ingest, struct process_item *process)
{
	if (has_ended(process))
		return;
	process->info.gaps |= GAP_UNREADABLE;
	set_state(ingest, process, (enum process_state)process->info.state, UNKNOWN);
	watch(ingest, process);
}

/* Nothing is known of a dumped process after its last dump, so it ends there. */
static void note_gone(struct ingest *ingest, struct process_item *process)
{
	int64_t ended_ms = process->info.reported_ms;

	if (!is_dumped(process)) {
		process->info.gaps = (process->info.gaps & ~GAP_UNREADABLE) | GAP_END_UNSEEN;
		ended_ms = MAX(process->seen_ms, ended_ms);
	}
	set_state(ingest, process, PROCESS_LOST, ended_ms);
}

void processes_sweep(struct ingest *ingest)
{
	int64_t now_ms = wall_ms();

	for (size_t i = ingest->watched.count; i--;) {
		struct watched *watched = table_at(&ingest->watched, i);
		struct process_item *process = watched->key;

		/* The reader of a process's table finds its end, and its last figures too. */
		if (!has_ended(process) && !process->tables &&
		    liveness_is_gone(process, ingest->boot_id, now_ms)) {
			note_gone(ingest, process);
		} else if (process->connections ||
			   (process->info.pid != UNKNOWN && !is_dumped(process))) {
			process->seen_ms = now_ms;
		}
		if (has_ended(process)) {
			table_remove(&ingest->watched, watched);
			catalog_release(&ingest->catalog, process);
		}
	}
	timer_set(ingest->sweep_timer, SWEEP_EVERY_MS);
}

static void on_sweep(evutil_socket_t fd UNUSED, short events UNUSED, void *ingest)
{
	processes_sweep(ingest);
}

static void watch_stored(struct ingest *ingest)
{
	struct buf tokens = {0};

	items_list_unended(&ingest->db, &tokens);
	for (size_t at = 0; at < tokens.size; at += WIRE_PROCESS_ID_SIZE) {
		struct process_item *process = db_allocated(
			&ingest->db, catalog_process(&ingest->catalog, tokens.data + at));

		if (process && (process->series ||
				items_load_process(&ingest->db, &ingest->catalog, process))) {
			watch(ingest, process);
			if (!process->tables && !is_dumped(process) &&
			    totals_exist(&ingest->db, process))
				processes_note_unread(ingest, process);
		}
		catalog_release(&ingest->catalog, process);
	}
	buf_free(&tokens);
}

int processes_start(struct ingest *ingest, void (*recover)(struct ingest *ingest),
		    struct problem *problem)
{
	int rc = db_open(&ingest->db, ingest->daemon->database_path, false, problem);

	if (rc < 0)
		return rc;
	ingest->db.never_waits = true;
	ingest->watched = TABLE_OF(struct watched);
	liveness_boot_id(ingest->boot_id);
	ingest->sweep_timer =
		db_allocated(&ingest->db, evtimer_new(ingest->daemon->base, on_sweep, ingest));
	if (!ingest->db.error)
		recover(ingest);
	watch_stored(ingest);
	if (ingest->db.error)
		return problem_set(problem, -EIO, "cannot read the stored processes: %s",
				   ingest->db.message);
	processes_sweep(ingest);
	return 0;
}

void processes_stop(struct ingest *ingest)
{
	TABLE_FOREACH (struct watched, watched, &ingest->watched)
		catalog_release(&ingest->catalog, watched->key);
	table_free(&ingest->watched);
	event_free_if_any(ingest->sweep_timer);
	db_close(&ingest->db);
}

/* A JSON object with sorted keys, so that the same labels give the same text. */
static char *labels_text(const struct wire_hello *hello)
{
	json_t *labels = json_object();
	bool whole = true;
	char *text;

	for (size_t i = 0; whole && i < hello->label_count; i++) {
		char *key = text_valid(hello->labels[i].key),
		     *value = text_valid(hello->labels[i].value);

		whole = json_object_set_new(labels, key, json_string(value)) == 0;
		free(key);
		free(value);
	}
	text = whole ? json_dumps(labels, JSON_COMPACT | JSON_SORT_KEYS) : NULL;
	json_decref(labels);
	return text;
}

const char *processes_find_series(struct ingest *ingest, const struct wire_hello *hello, uid_t uid,
				  struct series_item **out)
{
	char *service = text_valid(hello->service), *labels = labels_text(hello);
	char build_id[BUILD_ID_TEXT_SIZE];
	struct series name = {
		.service = service,
		.host = ingest->daemon->config->host,
		.build_id = build_id,
		.labels = labels,
		.uid = uid,
		.sample_bytes = hello->schema.sample_bytes,
		.fields = wire_schema_fields(&hello->schema) |
			  (hello->schema.tracks_mappings ? SERIES_TRACKS_MAPPINGS : 0) |
			  (hello->schema.tracks_idle ? SERIES_TRACKS_IDLE : 0) |
			  (int64_t)hello->schema.dump_traits << SERIES_DUMP_SHIFT,
		.histograms = hello->schema.histograms,
		/* An imported series has no live figures, but most dumps do. */
		.imported = hello->schema.dump_traits
				    ? !!(hello->schema.dump_traits & DUMP_LACKS_LIVE)
				    : hello->schema.imported,
	};
	struct series_item *series;
	const char *wrong;

	text_hex(build_id, hello->build_id.data, hello->build_id.size);
	series = service && labels ? catalog_series(&ingest->catalog, &name) : NULL;
	free(service);
	free(labels);
	wrong = series ? limits_admit_series(ingest, series) : "out of memory";
	if (wrong)
		catalog_release(&ingest->catalog, series);
	else
		*out = series;
	return wrong;
}

static const char *introduce(struct ingest *ingest, struct process_item *process,
			     const struct wire_hello *hello, const struct ucred *peer)
{
	struct cgroup_labels labels;
	struct wire_hello labelled;
	const char *wrong;

	ingest->db.error = 0;
	if (items_load_process(&ingest->db, &ingest->catalog, process))
		return NULL;
	if (ingest->db.error)
		return "the daemon cannot read its database";
	labelled = cgroup_add_labels(hello, peer->pid, &labels);
	if ((wrong = processes_find_series(ingest, &labelled, peer->uid, &process->series)))
		return wrong;
	process->info.program = text_valid(hello->program);
	process->info.pid = peer->pid > 0 ? peer->pid : UNKNOWN;
	process->info.started_ms = process->info.reported_ms = MIN(hello->started_ms, wall_ms());
	process->info.ended_ms = process->info.exit_status = UNKNOWN;
	process->start_ticks = liveness_start_ticks(process->info.pid);
	memcpy(process->boot_id, ingest->boot_id, sizeof process->boot_id);
	return process->info.program && catalog_own_process(&ingest->catalog, process)
		       ? NULL
		       : "out of memory";
}

const char *processes_connect(struct ingest *ingest, const struct wire_hello *hello,
			      const struct ucred *peer, struct process_item **out)
{
	struct process_item *process = catalog_process(&ingest->catalog, hello->process_id);
	const char *wrong;

	if (!process)
		return "out of memory";
	wrong = process->series ? NULL : introduce(ingest, process, hello, peer);
	/*
	 * A server that has dropped its privileges reconnects as another user, with the same pid.
	 */
	if (!wrong && process->series->info.uid != peer->uid && process->info.pid != peer->pid)
		wrong = "the process id belongs to another user";
	if (!wrong && is_dumped(process))
		wrong = "the process id belongs to an imported dump";
	if (wrong) {
		catalog_release(&ingest->catalog, process);
		return wrong;
	}
	process->connections++;
	if (process->info.state == PROCESS_DISCONNECTED)
		set_state(ingest, process, PROCESS_RUNNING, UNKNOWN);
	*out = process;
	return NULL;
}

bool processes_know_end(const struct process_item *process)
{
	return has_ended(process) && !(process->info.gaps & (GAP_END_UNSEEN | GAP_UNREADABLE));
}

void processes_disconnect(struct ingest *ingest, struct process_item *process)
{
	assert(process->connections > 0);
	if (!--process->connections && process->info.batch && !has_ended(process) &&
	    !ingest->stopping) {
		process->seen_ms = wall_ms();
		set_state(ingest, process, PROCESS_DISCONNECTED, UNKNOWN);
		timer_set(ingest->sweep_timer, SWEEP_AFTER_DISCONNECT_MS);
	}
	catalog_release(&ingest->catalog, process);
}

void processes_note_batch(struct ingest *ingest, struct process_item *process,
			  const struct wire_batch *batch)
{
	static const enum process_state states[] = {[WIRE_RUNNING] = PROCESS_RUNNING,
						    [WIRE_GOODBYE] = PROCESS_EXITED,
						    [WIRE_EXEC] = PROCESS_REPLACED,
						    [WIRE_GONE] = PROCESS_LOST};
	const struct wire_status *status = &batch->status;

	process->info.batch = batch->number;
	/* The rest of these totals may never come, so only their last batch changes the state. */
	if (batch->is_totals && !batch->has_status) {
		set_state(ingest, process, (enum process_state)process->info.state,
			  process->info.ended_ms);
		watch(ingest, process);
		return;
	}
	process->info.reported_ms = batch->time_ms;
	process->info.dropped = MAX(process->info.dropped, status->dropped);
	/* A report closes the gaps that came from not hearing of the process. */
	process->info.gaps &= ~(GAP_END_UNSEEN | GAP_UNREADABLE);
	process->info.gaps |= status->gaps;
	process->info.exit_status = status->ending == WIRE_GOODBYE ? status->exit_status : UNKNOWN;
	/* This cannot fail: the batch has reserved the process's place. */
	set_state(ingest, process, states[status->ending],
		  status->ending == WIRE_RUNNING ? UNKNOWN : batch->time_ms);
	watch(ingest, process);
}

void processes_note_dump(struct ingest *ingest, struct process_item *process, int64_t time_ms,
			 int64_t rank)
{
	process->info.batch = MAX(process->info.batch, rank);
	process->info.reported_ms = MAX(process->info.reported_ms, time_ms);
	process->seen_ms = wall_ms();
	/* This cannot fail: the dump has reserved the process's place. */
	set_state(ingest, process, PROCESS_DISCONNECTED, UNKNOWN);
	watch(ingest, process);
}

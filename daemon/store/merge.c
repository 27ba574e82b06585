#include <jansson.h>
#include <stdlib.h>

#include "daemon/store/db/contexts.h"
#include "daemon/store/merge_state.h"
#include "daemon/store/write/items.h"
#include "daemon/store/write/processes.h"

/*
 * A series' rows cannot be taken apart by process, so a file is stored whole or not at all. It is
 * known by its processes and by what was imported into it. Those go into `imports`, which outlasts
 * the rows of processes.
 */
#define PARTS_OF_FILE                                            \
	"SELECT token, series, started_ms, batch FROM processes" \
	" UNION ALL SELECT digest, series, time_ms, 0 FROM imports"

static bool refuse(struct merge_state *state, const char *cause, const char *hint)
{
	problem_describe(&state->merge->refusal, "%s", cause);
	problem_hint(&state->merge->refusal, "%s", hint);
	return false;
}

static struct slice digest_in(sqlite3_stmt *row)
{
	const uint8_t *digest = sqlite3_column_blob(row, 0);

	return (struct slice){digest, (size_t)sqlite3_column_bytes(row, 0)};
}

static bool is_all_new(struct merge_state *state)
{
	struct db *source = &state->source.db, *db = state->db;
	sqlite3_stmt *row = db_query(source, PARTS_OF_FILE, "");
	size_t parts = 0, known = 0;
	bool has_news = false;

	for (; db_step(source, row); parts++) {
		int64_t batch = items_stored_batch(db, digest_in(row));

		known += batch != UNKNOWN ||
			 items_have_import(db, digest_in(row), state->merge->uid);
		has_news |= batch != UNKNOWN && batch < db_optional(row, 3);
	}
	if (!parts)
		return refuse(state, "it has no profile", "");
	if (known && (known < parts || has_news))
		return refuse(state, "a part of it is stored already, which would count twice",
			      "read it with --file, or first 'memprofctl delete' its services");
	state->merge->is_known = known;
	return !known;
}

/* For the caller to free. NULL if they are too many. */
static char *add_labels(const char *own, const char *added)
{
	json_t *labels = json_loads(own, 0, NULL);
	char *text = NULL;

	if (json_object_update_new(labels, json_loads(added ? added : "{}", 0, NULL)) == 0 &&
	    json_object_size(labels) <= WIRE_MAX_LABELS)
		text = json_dumps(labels, JSON_COMPACT | JSON_SORT_KEYS);
	json_decref(labels);
	return text;
}

static bool has_room_for_contexts(struct merge_state *state)
{
	struct db *source = &state->source.db, *db = state->db;
	sqlite3_stmt *row = db_query(source, "SELECT DISTINCT hash FROM contexts", "");
	int64_t uid = state->merge->uid, count = contexts_count(db, uid);

	while (db_step(source, row) && db_allocated(source, (void *)db_text(row, 0)))
		count += !contexts_find(db, uid, strtoull(db_text(row, 0), NULL, 16));
	return count <= state->merge->config->max_contexts;
}

static bool has_room(struct merge_state *state, struct series_set series)
{
	static const char hint[] = "raise that setting, or read the file with --file";
	const struct merge *merge = state->merge;

	for (size_t i = 0; i < series.count; i++) {
		char *labels = add_labels(series.all[i].labels, merge->labels);

		if (!labels)
			return refuse(state, "it would have more than 32 labels",
				      "give fewer with --label");
		free(labels);
	}
	if (series_count_rows(state->db, merge->uid) + (int64_t)series.count >
	    merge->config->max_series)
		return refuse(state, "its series do not fit in max-series", hint);
	return has_room_for_contexts(state) ||
	       refuse(state, "its stacks do not fit in max-contexts", hint);
}

static bool can_be_stored(struct merge_state *state, struct series_set series)
{
	struct db *source = &state->source.db;

	if (db_integer(source, db_query(source, "SELECT 1 FROM series WHERE kind != 0", ""), 0))
		return refuse(state, "it is a collector's backup",
			      "read it with --file, or restore it as a collector's database");
	if (!is_all_new(state))
		return false;
	if (state->source.end_ms <= state->resolutions[RESOLUTION_COARSEST].complete_since_ms)
		return refuse(state, "it is so old that retention would drop it at once",
			      "read it with --file");
	return has_room(state, series);
}

/* Where the file has only coarse rows, the database must not be thought to have finer ones. */
static void choose_rows(struct merge_state *state, struct service stored_as)
{
	struct resolution own[RESOLUTION_IDS];
	struct range *range = &state->range;
	struct series_set one = {state->series, 1};
	int64_t hours_ms, finest_ms;

	resolutions_read_for(&state->source.db,
			     (struct service){state->series->service, state->series->uid}, own);
	hours_ms = roundup(own[RESOLUTION_HOUR].complete_since_ms, DAY_MS);
	finest_ms = MAX(roundup(own[RESOLUTION_FINEST].complete_since_ms, HOUR_MS), hours_ms);
	*range = (struct range){0,
				RANGE_OPEN,
				RESOLUTION_COUNT,
				{{RESOLUTION_COARSEST, 0, hours_ms},
				 {RESOLUTION_HOUR, hours_ms, finest_ms},
				 {RESOLUTION_FINEST, finest_ms, RANGE_OPEN}}};
	for (int64_t i = RESOLUTION_FINEST; i < RESOLUTION_COARSEST; i++) {
		int64_t since_ms = i == RESOLUTION_FINEST ? finest_ms : hours_ms;
		int64_t first_ms = READ(first_ms, &state->source, one, i + 1);

		if (READ(first_ms, &state->source, one, RESOLUTION_COARSEST) < hours_ms)
			first_ms = 0;
		if (first_ms != UNKNOWN && first_ms < since_ms &&
		    since_ms > state->resolutions[i].complete_since_ms)
			evictions_note(state->db, &(struct eviction){stored_as, i, "", since_ms});
	}
}

static void copy_eviction(void *argument, const struct eviction *eviction)
{
	struct merge_state *state = argument;
	struct eviction copy = *eviction;

	copy.service.uid = state->merge->uid;
	if (state->merge->service)
		copy.service.name = state->merge->service;
	evictions_note(state->db, &copy);
}

static void copy_series(struct merge_state *state, const struct series *series, struct id_map *rows)
{
	struct merge *merge = state->merge;
	char *labels = add_labels(series->labels, merge->labels);
	struct series stored = *series;

	if (!db_allocated(state->db, labels))
		return;
	stored.uid = merge->uid;
	stored.labels = labels;
	stored.service = merge->service ? merge->service : series->service;
	state->series = series;
	state->series_row = series_make_row(state->db, &stored);
	free(labels);
	if (!id_map_set(rows, series->row, (uint64_t)state->series_row))
		db_out_of_memory(state->db);
	choose_rows(state, (struct service){stored.service, stored.uid});
	merge_windows(state);
	READ(processes, &state->source, (struct series_set){series, 1}, &state->range, UNKNOWN,
	     PROCESSES_ALL, merge_process, state);
}

static void note_as_imported(struct merge_state *state, const struct id_map *series_rows)
{
	struct db *source = &state->source.db;
	sqlite3_stmt *row = db_query(source, PARTS_OF_FILE, "");

	while (db_step(source, row)) {
		int64_t series = (int64_t)id_map_get(series_rows, db_optional(row, 1));

		if (series)
			db_run(state->db,
			       "REPLACE INTO imports (digest, uid, series, time_ms) VALUES (?, ?, ?, ?)",
			       "biii", digest_in(row), state->merge->uid, series,
			       db_optional(row, 2));
	}
}

static void copy_all(struct merge_state *state, struct series_set series)
{
	struct id_map series_rows = {0};

	for (size_t i = 0; i < series.count && !state->db->error; i++)
		copy_series(state, &series.all[i], &series_rows);
	note_as_imported(state, &series_rows);
	reader_evictions(&state->source, copy_eviction, state);
	id_map_free(&series_rows);
}

void merge_write(struct db *db, void *argument)
{
	static const _Atomic bool cancelled;
	struct merge *merge = argument;
	struct merge_state state = {merge, .db = db};
	struct buf series = {0};
	struct problem reading;

	merge->refusal = (struct problem){0};
	merge->allocs = merge->alloc_bytes = merge->checks = 0;
	if (reader_open_file(&state.source, merge->file, &cancelled, &merge->refusal) < 0)
		return;
	state.source.db.never_waits = true;
	resolutions_read(db, state.resolutions);
	reader_begin(&state.source, INT64_MAX);
	reader_series(&state.source, &FILTER_ALL, &series);
	if (can_be_stored(&state, series_set_of(&series)))
		copy_all(&state, series_set_of(&series));
	reader_free_series(&series);
	if (reader_end(&state.source, &reading) < 0)
		db_fail(db, SQLITE_IOERR, state.source.db.message);
	reader_close(&state.source);
	id_map_free(&state.contexts);
	id_map_free(&state.locations);
	buf_free(&state.rows);
}

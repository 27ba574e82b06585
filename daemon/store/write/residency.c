#include "daemon/store/write/residency.h"

#include "daemon/store/db/columns.h"
#include "daemon/store/write/outbox.h"
#include "daemon/store/write/windows.h"

static void write_row(struct db *db, int64_t process, int64_t resolution, int64_t start_ms,
		      int64_t time_ms, const struct residency *residency)
{
	sqlite3_stmt *statement = db_query(
		db,
		"REPLACE INTO residency (process, resolution, start_ms, changed_ms, title, " FIELD_NAMES(
			RESIDENCY_FIELDS) ")"
					  " VALUES (?, ?, ?, ?, ?, " FIELD_MARKS(
						  RESIDENCY_FIELDS) ")",
		"iiiit", process, resolution, start_ms, time_ms,
		resolution == RESOLUTION_NOW ? residency->title : "");

	for (int i = 0; statement && i < RESIDENCY_FIELD_COUNT; i++)
		db_bind_optional(statement, 6 + i, residency->field[i]);
	db_step(db, statement);
}

/* Fills in what a later measurement may lack. Returns whether anything has changed. */
static bool follow_stored(struct db *db, int64_t process, int64_t *time_ms,
			  struct residency *residency)
{
	sqlite3_stmt *row = db_query(db,
				     "SELECT changed_ms, " RESIDENCY_COLUMNS
				     " FROM residency WHERE process = ? AND resolution = ?",
				     "ii", process, (int64_t)RESOLUTION_NOW);
	bool has_changed = true;

	while (db_step(db, row)) {
		struct residency stored = columns_residency(row, 1);

		*time_ms = MAX(*time_ms, db_optional(row, 0));
		residency->peak_resident_bytes =
			MAX(residency->peak_resident_bytes, stored.peak_resident_bytes);
		if (residency->parent_pid == UNKNOWN)
			residency->parent_pid = stored.parent_pid;
		if (!residency->title[0])
			memcpy(residency->title, stored.title, sizeof stored.title);
		has_changed = memcmp(residency->field, stored.field, sizeof stored.field) != 0 ||
			      strcmp(residency->title, stored.title) != 0;
	}
	return has_changed;
}

void residency_write(struct db *db, const struct resolution resolutions[RESOLUTION_IDS],
		     int64_t process, bool is_forwarded, int64_t time_ms,
		     struct residency residency)
{
	if (!follow_stored(db, process, &time_ms, &residency))
		return;
	write_row(db, process, RESOLUTION_NOW, 0, time_ms, &residency);
	if (is_forwarded) {
		write_row(db, process, RESOLUTION_BY_HOST, window_start(time_ms, HOUR_MS), time_ms,
			  &residency);
		return;
	}
	/* A level holds until it changes, so its day row is written however old it is. */
	for (int64_t i = 0; i < RESOLUTION_COUNT; i++)
		if (i == RESOLUTION_COARSEST || windows_are_kept(db, resolutions, i, time_ms))
			write_row(db, process, i, window_start(time_ms, resolutions[i].span_ms),
				  time_ms, &residency);
	outbox_note_residency(db, process, time_ms, &residency);
}

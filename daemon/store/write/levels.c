#include "daemon/store/write/levels.h"

#include <stdlib.h>

#include "daemon/store/write/windows.h"

#define MOST_WAITING 16384

struct level_change {
	struct level_key {
		int64_t memory, by_host, process, start_ms;
	} key;
	int64_t context, number, time_ms;
	struct tally live;
};

void levels_note(struct db *db, int64_t process, bool by_host, int64_t time_ms, int64_t context,
		 const struct tally *live)
{
	size_t count = BUF_COUNT(&db->level_changes, struct level_change);
	struct level_change change = {
		{db->memory, by_host, process, 0}, context, (int64_t)count, time_ms, *live};

	if (!buf_push(&db->level_changes, &change, sizeof change))
		db_out_of_memory(db);
	if (count == MOST_WAITING)
		levels_flush(db);
}

/* The later of two changes wins, even if the clock was set back between them. */
static int by_key(const void *left, const void *right)
{
	const struct level_change *a = left, *b = right;

	if (a->key.memory != b->key.memory)
		return ORDER(a->key.memory, b->key.memory);
	if (a->key.process != b->key.process)
		return ORDER(a->key.process, b->key.process);
	if (a->key.start_ms != b->key.start_ms)
		return ORDER(a->key.start_ms, b->key.start_ms);
	return a->context != b->context ? ORDER(a->context, b->context)
					: ORDER(a->number, b->number);
}

/* Returns how many of the changes belong to the first one's window. */
static size_t write_window(struct db *db, const struct resolution *resolutions, int64_t resolution,
			   const struct level_change *changes, size_t count,
			   struct row_change *rows)
{
	const struct level_key *key = &changes->key;
	size_t done = 0;

	for (; done < count && memcmp(&changes[done].key, key, sizeof *key) == 0; done++)
		rows[done] =
			(struct row_change){key->process, changes[done].time_ms,
					    changes[done].context, .tally = &changes[done].live};
	db->memory = (enum memory_kind)key->memory;
	/* A level holds until it changes, so its coarsest row is written however old it is. */
	if (key->by_host == (resolution == RESOLUTION_BY_HOST) &&
	    (resolution >= RESOLUTION_COARSEST ||
	     windows_are_kept(db, resolutions, resolution, key->start_ms)))
		packs_write(db,
			    &(struct pack_window){PACKS_OF_LEVELS, key->process, resolution,
						  key->start_ms},
			    rows, done);
	return done;
}

static void write_at(struct db *db, const struct resolution *resolutions, int64_t resolution,
		     struct row_change *rows)
{
	struct level_change *changes = BUF_ITEMS(&db->level_changes, struct level_change);
	size_t count = BUF_COUNT(&db->level_changes, struct level_change);
	bool is_sorted = true, is_needed = false;

	for (size_t i = 0; i < count; i++) {
		changes[i].key.start_ms =
			window_start(changes[i].time_ms, resolutions[resolution].span_ms);
		is_sorted = is_sorted && (!i || by_key(&changes[i - 1], &changes[i]) <= 0);
		is_needed |= changes[i].key.by_host == (resolution == RESOLUTION_BY_HOST);
	}
	if (is_needed && !is_sorted)
		qsort(changes, count, sizeof *changes, by_key);
	for (size_t done = 0; is_needed && done < count;)
		done += write_window(db, resolutions, resolution, changes + done, count - done,
				     rows);
}

void levels_flush(struct db *db)
{
	size_t count = BUF_COUNT(&db->level_changes, struct level_change);
	struct resolution resolutions[RESOLUTION_IDS];
	enum memory_kind before = db->memory;
	struct row_change *rows;

	if (count && (rows = db_allocated(db, malloc(count * sizeof *rows)))) {
		resolutions_read(db, resolutions);
		for (int64_t i = 0; i < RESOLUTION_IDS && !db->error; i++)
			write_at(db, resolutions, i, rows);
		free(rows);
	}
	db->memory = before;
	buf_free(&db->level_changes);
}

#include "daemon/store/retention/shrinking.h"

#include <assert.h>
#include <stdlib.h>

#include "daemon/core/counters.h"
#include "daemon/core/log.h"
#include "daemon/store/retention/folding.h"
#include "daemon/store/retention/orphans.h"
#include "daemon/store/retention/sizes.h"
#include "proto/model/mib.h"

/* Of the time that a resolution covers, this part goes at once. */
#define SWEEP_DIVISOR 16
/* Each round lowers the high-water mark by this part. */
#define ROUND_DIVISOR 10
/* A service that cannot shrink leaves the others at least this part of max-disk. */
#define PROTECTED_DIVISOR 4
/* Finding unused stacks is slow, so it waits until this part of max-disk has been freed. */
#define ORPHANS_DIVISOR 32

/* Every service finishes one pass before any starts the next; but see may_take. */
enum pass {
	PASS_ENDED_PROCESSES,
	PASS_HISTORY,
	PASS_LAST_RESORT,
	PASS_COUNT,
};

enum action {
	FOLD_CLEAN_EXITS,
	FOLD_OTHER_ENDS,
	REMOVE_PROCESSES,
	REMOVE_WINDOWS,
	FOLD_SERIES,
};

/* What a service gives up, in order. Coarse rows free more, so that fine ones have room again. */
static const struct turn {
	enum pass pass;
	enum action action;
	int64_t goal_percent;
	const char *description;
	int64_t keep; /* how many of the latest processes, or how many ms of the latest windows */
	int64_t resolution;
} turns[] = {
	{PASS_ENDED_PROCESSES, FOLD_CLEAN_EXITS, 90, "the stacks of ended processes", 20, 0},
	{PASS_HISTORY, FOLD_OTHER_ENDS, 90, "the stacks of killed processes", 100, 0},
	{PASS_HISTORY, REMOVE_PROCESSES, 90, "ended processes", 1000, 0},
	{PASS_HISTORY, FOLD_CLEAN_EXITS, 90, "the stacks of ended processes", 5, 0},
	{PASS_HISTORY, REMOVE_WINDOWS, 90, "its oldest hours by host", HOUR_MS, RESOLUTION_BY_HOST},
	{PASS_HISTORY, REMOVE_WINDOWS, 90, "its oldest minutes", HOUR_MS, RESOLUTION_FINEST},
	{PASS_HISTORY, REMOVE_WINDOWS, 80, "its oldest hours", HOUR_MS, RESOLUTION_HOUR},
	{PASS_HISTORY, FOLD_OTHER_ENDS, 80, "the stacks of killed processes", 10, 0},
	{PASS_HISTORY, REMOVE_WINDOWS, 70, "its oldest days", HOUR_MS, RESOLUTION_COARSEST},
	{PASS_LAST_RESORT, FOLD_CLEAN_EXITS, 95, "the stacks of ended processes", 1, 0},
	{PASS_LAST_RESORT, FOLD_OTHER_ENDS, 95, "the stacks of killed processes", 1, 0},
	{PASS_LAST_RESORT, REMOVE_PROCESSES, 95, "ended processes", 100, 0},
	{PASS_LAST_RESORT, REMOVE_WINDOWS, 95, "its last hours by host", 0, RESOLUTION_BY_HOST},
	{PASS_LAST_RESORT, REMOVE_WINDOWS, 95, "its last minutes", 0, RESOLUTION_FINEST},
	{PASS_LAST_RESORT, REMOVE_WINDOWS, 95, "its last hours", 0, RESOLUTION_HOUR},
	{PASS_LAST_RESORT, REMOVE_WINDOWS, 95, "yesterday", 0, RESOLUTION_COARSEST},
	{PASS_LAST_RESORT, FOLD_SERIES, 95, "today's stacks", 0, 0},
};

struct share {
	struct service service; /* owns the name */
	int64_t bytes;		/* an estimate */
	size_t turn;		/* it has nothing left to give in the earlier turns */
	bool has_given;		/* in this turn */
};

#define SHARES(shrinking) BUF_ITEMS(&(shrinking)->shares, struct share)
#define SHARE_COUNT(shrinking) BUF_COUNT(&(shrinking)->shares, struct share)

void shrinking_reset(struct shrinking *shrinking)
{
	for (size_t i = 0; i < SHARE_COUNT(shrinking); i++)
		free((char *)SHARES(shrinking)[i].service.name);
	buf_free(&shrinking->shares);
	buf_free(&shrinking->listed);
	*shrinking = (struct shrinking){.removed_orphans = shrinking->removed_orphans};
}

static void add_share(struct shrinking *shrinking, struct db *db, struct service service)
{
	if (buf_push(&shrinking->shares, &(struct share){.service = service}, sizeof(struct share)))
		return;
	db_out_of_memory(db);
	free((char *)service.name);
}

/* With ClickHouse, the database only buffers what the cluster keeps, so all services go as one. */
static void begin(struct shrinking *shrinking, struct db *db)
{
	sqlite3_stmt *row = db_query(db, "SELECT DISTINCT uid, service FROM series", "");

	shrinking->is_under_way = true;
	shrinking->goal_percent = 100;
	if (db->unsent)
		add_share(shrinking, db, (struct service){0});
	while (!db->unsent && db_step(db, row))
		add_share(shrinking, db,
			  (struct service){db_copy_text(db, row, 1), db_optional(row, 0)});
	shrinking->giving = SHARE_COUNT(shrinking);
}

/* The estimates are scaled at the end, so that together they make the true size. */
static void count_next_share(struct shrinking *shrinking, struct db *db)
{
	struct share *shares = SHARES(shrinking), *share = &shares[shrinking->counted++];
	double total = 0, used = (double)sizes_of_database(db).used;

	share->bytes = 1 + (share->service.name ? sizes_of_service(db, share->service) : 0);
	if (shrinking->counted < SHARE_COUNT(shrinking))
		return;
	for (size_t i = 0; i < shrinking->counted; i++)
		total += (double)shares[i].bytes;
	for (size_t i = 0; i < shrinking->counted; i++)
		shares[i].bytes = (int64_t)((double)shares[i].bytes / total * used) + 1;
}

/*
 * A service that fills half of the disk by itself gives up everything before others lose history.
 */
static bool may_take(const struct shrinking *shrinking, const struct share *share, int64_t max_disk)
{
	return share->turn < COUNT_OF(turns) &&
	       ((int)turns[share->turn].pass <= shrinking->pass ||
		(shrinking->pass == PASS_HISTORY && share->bytes > max_disk / 2));
}

/* False if no service has anything more to give in this pass. */
static bool begin_round(struct shrinking *shrinking, int64_t max_disk)
{
	int64_t largest = 0, total = 0;
	bool can_give = false;

	for (size_t i = 0; i < SHARE_COUNT(shrinking); i++) {
		const struct share *share = &SHARES(shrinking)[i];

		if (!may_take(shrinking, share, max_disk))
			continue;
		can_give = true;
		largest = MAX(largest, share->bytes);
		total += share->bytes;
	}
	shrinking->high_water = largest - largest / ROUND_DIVISOR - 1;
	shrinking->giving = 0;
	return can_give &&
	       (shrinking->pass == PASS_ENDED_PROCESSES || total >= max_disk / PROTECTED_DIVISOR);
}

/* The service whose turn it is, or NULL if none has anything left. */
static struct share *choose(struct shrinking *shrinking, int64_t max_disk)
{
	while (shrinking->pass < PASS_COUNT) {
		for (; shrinking->giving < SHARE_COUNT(shrinking); shrinking->giving++) {
			struct share *share = &SHARES(shrinking)[shrinking->giving];

			if (share->bytes > shrinking->high_water &&
			    may_take(shrinking, share, max_disk))
				return share;
			buf_truncate(&shrinking->listed, 0);
		}
		while (shrinking->pass < PASS_COUNT && !begin_round(shrinking, max_disk))
			shrinking->pass++;
	}
	return NULL;
}

static void list_rows(struct db *db, const struct turn *turn, struct service service,
		      struct buf *rows)
{
#define OF_SERVICE "SELECT id FROM series WHERE service = ?1 AND uid = ?2"
#define ENDED "SELECT id FROM processes WHERE series IN (" OF_SERVICE ") AND ended_ms IS NOT NULL"
#define BUT_LATEST " ended_ms DESC, id DESC LIMIT -1 OFFSET ?3"
	static const char *const sql[] = {
		[FOLD_CLEAN_EXITS] =
			ENDED " AND NOT folded AND state != 'lost' ORDER BY" BUT_LATEST,
		[FOLD_OTHER_ENDS] = ENDED " AND NOT folded AND state = 'lost' ORDER BY" BUT_LATEST,
		[REMOVE_PROCESSES] = ENDED " AND folded ORDER BY state != 'lost'," BUT_LATEST,
		[FOLD_SERIES] = OF_SERVICE " ORDER BY id DESC LIMIT -1 OFFSET ?3",
	};

	assert(turn->action != REMOVE_WINDOWS);
	db_integers(db,
		    db_query(db, sql[turn->action], "tii", service.name, service.uid, turn->keep),
		    rows);
}

static bool remove_process(struct db *db, struct service service, int64_t process)
{
	int64_t ended_ms =
		db_integer(db,
			   db_query(db, "SELECT ended_ms FROM processes WHERE id = ? AND folded",
				    "i", process),
			   UNKNOWN);

	if (ended_ms == UNKNOWN)
		return false;
	expiry_remove_process(db, process);
	evictions_note(db, &(struct eviction){service, EVICTED_PROCESSES, "", ended_ms + 1});
	return true;
}

/* Folds or removes one process or series. False if the turn has none left. */
static bool give_listed(struct shrinking *shrinking, struct db *db, const struct share *share)
{
	const struct turn *turn = &turns[share->turn];
	struct buf *listed = &shrinking->listed;

	if (!folding_is_safe(db))
		return false;
	if (!listed->size)
		list_rows(db, turn, share->service, listed);
	while (listed->size) {
		int64_t row = BUF_ITEMS(listed, int64_t)[BUF_COUNT(listed, int64_t) - 1];

		listed->size -= sizeof row;
		if (turn->action == REMOVE_PROCESSES ? remove_process(db, share->service, row)
		    : turn->action == FOLD_SERIES    ? fold_series(db, row)
						     : fold_process(db, row))
			return true;
	}
	return false;
}

/*
 * Hides the oldest part of one resolution's rows, and starts their sweep. False if all must stay.
 */
static bool give_windows(struct shrinking *shrinking, struct db *db, const struct share *share,
			 int64_t now_ms)
{
	const struct turn *turn = &turns[share->turn];
	int64_t oldest_ms = expiry_oldest_ms(db, share->service, turn->resolution);
	int64_t span_ms, furthest_ms, before_ms;
	struct resolution resolutions[RESOLUTION_IDS];

	resolutions_read(db, resolutions);
	span_ms = resolutions[turn->resolution].span_ms;
	furthest_ms = MIN(turn->keep ? window_start(now_ms - turn->keep, span_ms)
				     : expiry_furthest_ms(resolutions, turn->resolution, now_ms),
			  expiry_held_since_ms(db, turn->resolution));
	if (oldest_ms >= furthest_ms)
		return false;
	before_ms = window_start(oldest_ms + (furthest_ms - oldest_ms) / SWEEP_DIVISOR, span_ms) +
		    span_ms;
	shrinking->sweep =
		expiry_begin(db, share->service, turn->resolution, MIN(before_ms, furthest_ms));
	shrinking->is_sweeping = true;
	return true;
}

/* Returns false if the service has nothing left in its turn. */
static bool give(struct shrinking *shrinking, struct db *db, struct share *share, int64_t now_ms)
{
	const struct turn *turn = &turns[share->turn];

	if (shrinking->is_sweeping) {
		shrinking->is_sweeping = expiry_step(db, &shrinking->sweep);
		return true;
	}
	if (!(turn->action == REMOVE_WINDOWS ? give_windows(shrinking, db, share, now_ms)
					     : give_listed(shrinking, db, share)))
		return false;
	shrinking->goal_percent = turn->goal_percent;
	if (!share->has_given) {
		counters.limit_disk++;
		log_limited("the database has reached max-disk; %s%s gives up %s",
			    share->service.name ? "service " : "it",
			    share->service.name ? share->service.name : "", turn->description);
	}
	share->has_given = true;
	return true;
}

static bool leaves_orphans(const struct turn *turn)
{
	return turn->action == FOLD_SERIES ||
	       (turn->action == REMOVE_WINDOWS && turn->resolution == RESOLUTION_COARSEST);
}

/* Unused stacks may have been anybody's, so all services are measured again. */
static void remove_orphans(struct shrinking *shrinking, struct db *db)
{
	orphans_remove(db);
	shrinking->removed_orphans = true;
	shrinking->freed_since_orphans = 0;
	shrinking->counted = 0;
	shrinking->giving = SHARE_COUNT(shrinking);
	buf_truncate(&shrinking->listed, 0);
}

static void take_from(struct shrinking *shrinking, struct db *db, struct share *share,
		      int64_t now_ms)
{
	int64_t before = sizes_of_database(db).used, freed;

	if (!give(shrinking, db, share, now_ms)) {
		share->turn++;
		share->has_given = false;
		return;
	}
	freed = before - sizes_of_database(db).used;
	share->bytes = MAX(share->bytes - freed, 1);
	if (leaves_orphans(&turns[share->turn]))
		shrinking->freed_since_orphans += MAX(freed, 1);
}

/* Once under the limit, a turn that does more harm is not taken just to reach a lower goal. */
static bool has_room(const struct shrinking *shrinking, struct db *db, const struct share *next,
		     int64_t max_disk)
{
	int64_t percent = MAX(shrinking->goal_percent, turns[next->turn].goal_percent);

	return sizes_of_database(db).used <= max_disk / 100 * percent;
}

bool shrinking_step(struct shrinking *shrinking, struct db *db, int64_t max_disk, int64_t now_ms)
{
	struct share *share;
	bool is_done;

	if (!shrinking->is_under_way && sizes_of_database(db).used <= max_disk)
		return false;
	if (!shrinking->is_under_way)
		begin(shrinking, db);
	if (shrinking->counted < SHARE_COUNT(shrinking)) {
		count_next_share(shrinking, db);
		return true;
	}
	if (shrinking->is_sweeping) {
		assert(shrinking->giving < SHARE_COUNT(shrinking));
		take_from(shrinking, db, &SHARES(shrinking)[shrinking->giving], now_ms);
		return true;
	}
	share = choose(shrinking, max_disk);
	is_done = !share || has_room(shrinking, db, share, max_disk);
	if (shrinking->freed_since_orphans &&
	    (is_done || shrinking->freed_since_orphans > max_disk / ORPHANS_DIVISOR ||
	     (turns[share->turn].pass == PASS_LAST_RESORT && !leaves_orphans(&turns[share->turn]))))
		remove_orphans(shrinking, db);
	else if (!is_done)
		take_from(shrinking, db, share, now_ms);
	else
		shrinking_reset(shrinking);
	return shrinking->is_under_way;
}

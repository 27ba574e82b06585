/* Stores what processes hold now, and their levels over time, on the writer's thread. */
#pragma once

#include "daemon/store/db/row_array.h"
#include "daemon/store/write/items.h"
#include "proto/model/record.h"

/* `changes` holds struct live_change. The rows of their processes are already written. */
void live_write(struct item_writer *items, const struct table *changes);

/*
 * Sets what a process has inherited in a context. `counted` becomes part of its row in `live`, but
 * not of that row's MIB: the process that allocated the blocks has measured them.
 */
void live_set_inherited(struct db *db, int64_t process, int64_t context, int64_t time_ms,
			const struct tally *counted, const struct tally *elsewhere);

/* A row of another database. */
struct restored_row {
	int64_t time_ms, context;
	struct tally tally;
	struct mib mib;
};

/* Sets each context's level as of its row's time. A context's rows come in the order of time. */
void live_restore(struct db *db, int64_t process, const struct restored_row *rows, size_t count);

struct context_level {
	int64_t key;
	struct tally live;
};

/*
 * The process holds these, and nothing else. It adds the contexts that are now empty to `levels`.
 */
void live_replace_all(struct db *db, int64_t process, int64_t time_ms, struct table *levels);

/* The rows of the catalog's items. */
#pragma once

#include "daemon/store/db/db.h"
#include "daemon/store/write/catalog.h"
#include "daemon/store/write/processes.h"

/* For the writer: each finds or inserts the item's row, and returns its id. */
struct item_writer {
	struct db *db;
	int64_t max_contexts; /* 0: no limit */
	bool added_locations;
	/* New stacks share most of their frames. */
	struct recent_location {
		int64_t module;
		uint64_t address;
		int64_t row;
	} recent[1024];
};

int64_t items_series_row(struct item_writer *writer, struct series_item *series);

/*
 * A new stack gets its user's overflow context if it has no frames, or if max-contexts is reached.
 */
int64_t items_context_row(struct item_writer *writer, struct series_item *series,
			  struct stack *stack);
int64_t items_write_process(struct item_writer *writer, struct process_item *process,
			    const struct process *info, const struct stats *stats);

/* For the loop: fills in a new process from its row. False if it has none, or after an error. */
bool items_load_process(struct db *db, struct catalog *catalog, struct process_item *process);

/* The `batch` in the row of the process with this token, or UNKNOWN if it has none. */
int64_t items_stored_batch(struct db *db, struct slice token);

/* Whether this user has imported the batch with this digest. */
bool items_have_import(struct db *db, struct slice digest, int64_t uid);

/* Appends the tokens of the processes that have not ended. */
void items_list_unended(struct db *db, struct buf *tokens);

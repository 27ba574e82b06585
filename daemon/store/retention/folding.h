/*
 * Folding replaces the rows of many stacks by one row for the overflow context. Every total stays
 * as it was, at every time; only the stacks are lost. Both functions run in a write transaction.
 */
#pragma once

#include "daemon/store/db/db.h"

/* Folds what an ended process held, at its end and over time. False if there was nothing to do. */
bool fold_process(struct db *db, int64_t process);

/* Folds a series' windows and its ended processes. False if there was nothing to do. */
bool fold_series(struct db *db, int64_t series);

/*
 * ClickHouse would keep the rows of the stacks beside the folded row, and count both. So a database
 * that has ever been written to a cluster is never folded.
 */
bool folding_is_safe(struct db *db);

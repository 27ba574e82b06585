/* The rows of `contexts`. */
#pragma once

#include "daemon/store/db/db.h"

/* The id of the overflow context: the hash of a stack that is cut and has no frames. */
uint64_t contexts_overflow_id(void);

/* 0 if the user has no context with this id. */
int64_t contexts_find(struct db *db, int64_t uid, uint64_t id);

/* `locations` are rows of that table, or 0 for a frame in no module. Returns the new row. */
int64_t contexts_insert(struct db *db, int64_t uid, uint64_t id, bool cut, const int64_t *locations,
			size_t depth);

/* The row of the user's overflow context, which is inserted if need be. */
int64_t contexts_overflow_row(struct db *db, int64_t uid);

/* How many the user has. */
int64_t contexts_count(struct db *db, int64_t uid);

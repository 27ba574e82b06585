/*
 * Stores the history of live figures. Changes wait until the end of the transaction, so that each
 * pack is rewritten only once.
 */
#pragma once

#include "daemon/store/db/db.h"
#include "proto/model/record.h"

/* `by_host` is for a forwarded process, which has only hours. */
void levels_note(struct db *db, int64_t process, bool by_host, int64_t time_ms, int64_t context,
		 const struct tally *live);

/* Call it before every commit, and before reading or removing levels that may have changed. */
void levels_flush(struct db *db);

/* Expiry by age. Both functions run in a write transaction. */
#pragma once

#include "daemon/store/db.h"

/*
 * If the finest window has changed, drops the rows of the old size; the hours hold the same data.
 */
void retention_set_window(struct db *db, int64_t window_ms);

void retention_expire(struct db *db, int64_t now_ms);

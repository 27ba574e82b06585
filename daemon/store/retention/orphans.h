/* Removes the series, contexts, locations, frames and modules that nothing refers to. */
#pragma once

#include "daemon/store/db/db.h"

/* Runs in a write transaction. Afterwards every remembered row id may be wrong. */
void orphans_remove(struct db *db);

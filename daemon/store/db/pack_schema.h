/* What a migration does for packs, beyond its SQL. */
#pragma once

#include "daemon/store/db/db.h"

/* Moves the rows of the tables `windows` and `levels`, and of their twins, into packs, and drops
 * them. */
void pack_schema_move_rows(struct db *db);

/* Makes the views of those names, which unpack the rows in plain SQL. */
void pack_schema_create_views(struct db *db);

#pragma once

#include "daemon/store/db/db.h"

/* Sets the connection up for writing, and migrates the schema. On failure the file is unchanged. */
int migrate(struct db *db, const char *path, struct problem *problem);

/* Its steps, for a file that is not the daemon's own. */
int64_t migrate_latest_version(void);
void migrate_check_for_damage(struct db *db, const char *pragma);
void migrate_create_tables(struct db *db, int64_t from_version, int64_t to_version);
void migrate_from(struct db *db, int64_t version);

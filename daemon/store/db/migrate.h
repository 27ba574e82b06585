#pragma once

#include "daemon/store/db/db.h"

/* Sets the connection up for writing, and migrates the schema. On failure the file is unchanged. */
int migrate(struct db *db, const char *path, struct problem *problem);

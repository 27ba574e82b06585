#pragma once

#include "daemon/store/db/db.h"

/*
 * Sets the connection up for writing and brings the schema up to date, or leaves the file as it is.
 */
int migrate(struct db *db, const char *path, struct problem *problem);

/* How much room the database takes, and who takes it. */
#pragma once

#include "daemon/store/db/evictions.h"

struct space {
	int64_t used, free; /* bytes of the file */
};

/* This is cheap. */
struct space sizes_of_database(struct db *db);

/* Roughly the bytes of a service's rows and stacks. It counts them all, so it is slow. */
int64_t sizes_of_service(struct db *db, struct service service);

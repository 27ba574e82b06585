/* A fresh database in memory for each test. */
#pragma once

#include "daemon/store/db/migrate.h"

static struct db db;

static int open_database(void **state UNUSED)
{
	struct problem problem;

	return db_open(&db, ":memory:", true, &problem) < 0 ? -1
							    : migrate(&db, ":memory:", &problem);
}

static int close_database(void **state UNUSED)
{
	db_close(&db);
	return 0;
}

#define DATABASE_TEST(test) cmocka_unit_test_setup_teardown(test, open_database, close_database)

/* Readers that overlap must not keep the log from starting over. */
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/store/db/wal.h"

#include <cmocka.h>

static void add_mebibytes(struct db *db, int64_t count)
{
	db_begin(db);
	db_run(db, "INSERT INTO blobs VALUES (zeroblob(?))", "i", count * MEBIBYTE);
	assert_true(db_end(db));
}

static void *take_snapshot(void *db)
{
	db_begin(db);
	db_run(db, "SELECT count(*) FROM blobs", "");
	return NULL;
}

static void a_new_reader_waits_until_the_log_is_copied(void **state UNUSED)
{
	char directory[] = "/tmp/memprofd-XXXXXX", path[64], log_path[64];
	struct db writer, first, second;
	struct problem problem;
	struct stat status;
	pthread_t thread;
	struct wal wal;

	assert_non_null(mkdtemp(directory));
	snprintf(path, sizeof path, "%s/db", directory);
	snprintf(log_path, sizeof log_path, "%s/db-wal", directory);
	assert_int_equal(db_open(&writer, path, true, &problem), 0);
	db_script(&writer,
		  "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; CREATE TABLE blobs (b)");
	wal_watch(&wal, &writer);
	assert_int_equal(db_open(&first, path, false, &problem), 0);
	assert_int_equal(db_open(&second, path, false, &problem), 0);

	take_snapshot(&first);
	add_mebibytes(&writer, 20);
	assert_false(wal_tend(&wal));
	add_mebibytes(&writer, 15);
	assert_true(wal_tend(&wal));
	assert_int_equal(pthread_create(&thread, NULL, take_snapshot, &second), 0);
	add_mebibytes(&writer, 1);
	assert_true(wal_tend(&wal));
	assert_true(db_end(&first));
	assert_false(wal_tend(&wal));
	pthread_join(thread, NULL);

	assert_int_equal(
		db_integer(&second, db_query(&second, "SELECT count(*) FROM blobs", ""), 0), 3);
	add_mebibytes(&writer, 20);
	assert_int_equal(stat(log_path, &status), 0);
	assert_in_range(status.st_size, 36 * MEBIBYTE, 38 * MEBIBYTE);

	assert_true(db_end(&second));
	db_close(&first);
	db_close(&second);
	db_close(&writer);
	unlink(path);
	assert_int_equal(rmdir(directory), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_new_reader_waits_until_the_log_is_copied)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

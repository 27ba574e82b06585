/* Which of a host's batches a collector stores, and what it concludes from their numbers. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "daemon/store/write/forwarded.h"
#include "tests/unit/database.h"

enum {
	FIRST_START = 11,
	SECOND_START = 22,
	THIRD_START = 33
};

static struct host_request answer;

/* Entry N was made at N seconds, and has the digest 100 + N. */
static struct batch_header entries(int64_t incarnation, int64_t first, int64_t last)
{
	return (struct batch_header){.host = "web",
				     .release = "1",
				     .origin = 7,
				     .running_incarnation = incarnation,
				     .incarnation = incarnation,
				     .first = first,
				     .last = last,
				     .digest = 100 + last,
				     .first_ms = first * 1000,
				     .last_ms = last * 1000};
}

static struct batch_header snapshot(int64_t incarnation, int64_t number)
{
	struct batch_header header = entries(incarnation, number, number);

	header.has_snapshot = true;
	return header;
}

static bool admit(struct batch_header header)
{
	bool is_new;

	answer = (struct host_request){.header = header};
	db_begin(&db);
	is_new = forwarded_admit(&(struct forwarded){.db = &db, .now_ms = 1}, &answer);
	assert_true(db_end(&db));
	return is_new;
}

#define HOSTS(expression) db_integer(&db, db_query(&db, "SELECT " expression " FROM hosts", ""), -2)

/* Leaves entries 1 and 2 stored, and no snapshot wanted. */
static void introduce(void)
{
	assert_true(admit(entries(FIRST_START, 1, 1)));
	assert_int_equal(answer.resync_ms, 1000);
	assert_true(admit(snapshot(FIRST_START, 2)));
	assert_int_equal(answer.resync_ms, UNKNOWN);
}

static void a_repeated_or_overlapping_batch_is_not_stored(void **state UNUSED)
{
	introduce();
	assert_true(admit(entries(FIRST_START, 3, 5)));
	assert_false(admit(entries(FIRST_START, 3, 5)));
	assert_false(admit(entries(FIRST_START, 3, 9)));
	assert_int_equal(answer.stored, 5);
	assert_int_equal(answer.digest, 105);
	assert_true(admit(entries(FIRST_START, 6, 9)));
	assert_int_equal(answer.stored, 9);
	assert_int_equal(HOSTS("gaps + cloned"), 0);
}

static void making_contact_keeps_the_last_number_and_digest(void **state UNUSED)
{
	struct batch_header contact = entries(FIRST_START, 3, 2);

	introduce();
	contact.digest = 0;
	admit(contact);
	assert_int_equal(answer.stored, 2);
	assert_int_equal(answer.digest, 102);
	assert_int_equal(HOSTS("gaps + cloned"), 0);
}

static void a_gap_is_blamed_on_the_side_that_lost_the_entries(void **state UNUSED)
{
	struct batch_header after_dropping = entries(FIRST_START, 6, 6);

	introduce();
	after_dropping.dropped_records = 40;
	assert_true(admit(after_dropping));
	assert_int_equal(answer.resync_ms, 2000);
	assert_int_equal(HOSTS("missing_batches"), 3);
	assert_int_equal(HOSTS("collector_restored"), 0);
	after_dropping.first = after_dropping.last = 8;
	assert_true(admit(after_dropping));
	assert_int_equal(answer.resync_ms, 2000);
	assert_int_equal(HOSTS("gaps"), 2);
	assert_int_equal(HOSTS("collector_restored"), 1);
}

static void a_snapshot_after_a_gap_leaves_the_earlier_request_open(void **state UNUSED)
{
	introduce();
	admit(entries(FIRST_START, 5, 5));
	admit(snapshot(FIRST_START, 7));
	assert_int_equal(answer.resync_ms, 2000);
	admit(snapshot(FIRST_START, 8));
	assert_int_equal(answer.resync_ms, UNKNOWN);
}

static void a_snapshot_from_before_a_restart_is_not_enough(void **state UNUSED)
{
	struct batch_header old = snapshot(FIRST_START, 3);

	introduce();
	old.running_incarnation = SECOND_START;
	assert_true(admit(old));
	assert_int_equal(answer.resync_ms, 2000);
	assert_true(admit(snapshot(SECOND_START, 4)));
	assert_int_equal(answer.resync_ms, UNKNOWN);
	assert_int_equal(HOSTS("gaps + cloned"), 0);
}

static void a_snapshot_that_ends_a_silence_is_not_enough(void **state UNUSED)
{
	introduce();
	db_run(&db, "UPDATE hosts SET silent = 1, resync_ms = stored_ms", "");
	admit(snapshot(FIRST_START, 3));
	assert_int_equal(answer.resync_ms, 2000);
	assert_int_equal(HOSTS("silent"), 0);
}

static void a_clone_has_its_own_entries_stored_and_is_noticed(void **state UNUSED)
{
	introduce();
	assert_true(admit(entries(SECOND_START, 3, 4)));
	assert_int_equal(HOSTS("cloned"), 0);
	assert_true(admit(entries(THIRD_START, 3, 3)));
	assert_int_equal(HOSTS("cloned"), 1);
	assert_int_equal(HOSTS("gaps"), 0);
}

static void a_reinstalled_host_starts_at_one_again(void **state UNUSED)
{
	struct batch_header fresh = entries(SECOND_START, 1, 1);

	introduce();
	fresh.origin = 8;
	assert_true(admit(fresh));
	assert_int_equal(HOSTS("count(*)"), 2);
	assert_int_equal(HOSTS("sum(gaps + cloned)"), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		DATABASE_TEST(a_repeated_or_overlapping_batch_is_not_stored),
		DATABASE_TEST(making_contact_keeps_the_last_number_and_digest),
		DATABASE_TEST(a_gap_is_blamed_on_the_side_that_lost_the_entries),
		DATABASE_TEST(a_snapshot_after_a_gap_leaves_the_earlier_request_open),
		DATABASE_TEST(a_snapshot_from_before_a_restart_is_not_enough),
		DATABASE_TEST(a_snapshot_that_ends_a_silence_is_not_enough),
		DATABASE_TEST(a_clone_has_its_own_entries_stored_and_is_noticed),
		DATABASE_TEST(a_reinstalled_host_starts_at_one_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

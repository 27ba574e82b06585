/* Which rows a sweep removes, and which it must leave. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "daemon/store/retention/expiry.h"
#include "daemon/store/retention/orphans.h"
#include "daemon/store/write/processes.h"
#include "tests/unit/database.h"

#define SELECT(sql) db_integer(&db, db_query(&db, "SELECT " sql, ""), UNKNOWN)

static const struct service all_services;

static int64_t add_series(const char *service)
{
	return series_make_row(
		&db,
		&(struct series){.service = service, .host = "h", .build_id = "", .labels = "{}"});
}

static int64_t add_process(int64_t series, uint8_t token, int64_t ended_ms)
{
	struct process process = {.token = {token},
				  .program = "p",
				  .ended_ms = ended_ms,
				  .state = ended_ms == UNKNOWN ? PROCESS_RUNNING : PROCESS_EXITED};

	return process_write_row(&db, &process, series, (struct process_place){UNKNOWN, "", 0},
				 NULL);
}

static void add_window(int64_t resolution, int64_t series, int64_t start_ms, int64_t context)
{
	db_run(&db,
	       "INSERT INTO window_packs (resolution, series, start_ms, context, last_context, allocs,"
	       " alloc_bytes, samples,"
	       " count_variance, bytes_variance, reported_ms) VALUES (?, ?, ?, ?4, ?4, 1, 1, 1, 0, 0, 0)",
	       "iiii", resolution, series, start_ms, context);
}

static void add_level(int64_t resolution, int64_t process, int64_t time_ms, int64_t context,
		      int64_t objects)
{
	db_run(&db,
	       "INSERT INTO level_packs (resolution, process, start_ms, changed_ms, context, last_context,"
	       " live_objects, live_bytes,"
	       " samples, count_variance, bytes_variance) VALUES (?, ?, ?3, ?3, ?4, ?4, ?5, ?5, ?5, 0, 0)",
	       "iiiii", resolution, process, time_ms, context, objects);
}

static void sweep_before(struct service service, int64_t resolution, int64_t before_ms)
{
	struct sweep sweep = expiry_begin(&db, service, resolution, before_ms);

	while (expiry_step(&db, &sweep))
		;
	assert_int_equal(db.error, 0);
}

static void a_sweep_takes_the_old_rows_of_one_resolution(void **state UNUSED)
{
	for (int64_t series = add_series("a"); series <= add_series("b"); series++)
		for (int64_t hour = 0; hour < 4; hour++)
			for (int64_t resolution = 0; resolution < 2; resolution++)
				add_window(resolution, series, hour * HOUR_MS, 1);
	sweep_before(all_services, RESOLUTION_FINEST, 3 * HOUR_MS);
	assert_int_equal(SELECT("count(*) FROM windows WHERE resolution = 0"), 2);
	assert_int_equal(SELECT("count(*) FROM windows WHERE resolution = 1"), 8);
	assert_int_equal(SELECT("swept_before_ms FROM resolutions WHERE id = 0"), 3 * HOUR_MS);
}

static void a_services_sweep_leaves_the_others_and_is_recorded(void **state UNUSED)
{
	struct resolution of_a[RESOLUTION_IDS], of_b[RESOLUTION_IDS];

	add_window(RESOLUTION_HOUR, add_series("a"), 0, 1);
	add_window(RESOLUTION_HOUR, add_series("b"), 0, 1);
	sweep_before((struct service){"a", 0}, RESOLUTION_HOUR, HOUR_MS);
	assert_int_equal(SELECT("sum(series) FROM windows"), add_series("b"));
	resolutions_read_for(&db, (struct service){"a", 0}, of_a);
	resolutions_read_for(&db, (struct service){"b", 0}, of_b);
	assert_int_equal(of_a[RESOLUTION_HOUR].complete_since_ms, HOUR_MS);
	assert_int_equal(of_b[RESOLUTION_HOUR].complete_since_ms, 0);

	sweep_before(all_services, RESOLUTION_HOUR, HOUR_MS);
	assert_int_equal(SELECT("count(*) FROM evictions"), 0);
}

static void a_running_process_keeps_its_last_levels(void **state UNUSED)
{
	int64_t series = add_series("a"), running = add_process(series, 1, UNKNOWN);

	add_level(RESOLUTION_COARSEST, add_process(series, 2, DAY_MS), 0, 1, 9);
	add_level(RESOLUTION_COARSEST, running, 0, 1, 5);
	add_level(RESOLUTION_COARSEST, running, DAY_MS, 1, 7);
	add_level(RESOLUTION_COARSEST, running, 0, 2, 3);
	add_level(RESOLUTION_COARSEST, running, DAY_MS, 2, 0);
	sweep_before(all_services, RESOLUTION_COARSEST, 5 * DAY_MS);
	assert_int_equal(SELECT("sum(id) FROM processes"), running);
	assert_int_equal(SELECT("count(*) FROM levels"), 1);
	assert_int_equal(SELECT("live_objects FROM levels"), 7);
}

static void the_minute_levels_of_an_hour_go_together(void **state UNUSED)
{
	int64_t process = add_process(add_series("a"), 1, HOUR_MS + 10 * MINUTE_MS);

	add_level(RESOLUTION_FINEST, process, 0, 1, 1);
	add_level(RESOLUTION_FINEST, process, HOUR_MS + MINUTE_MS, 1, 2);
	sweep_before(all_services, RESOLUTION_FINEST, HOUR_MS + 30 * MINUTE_MS);
	assert_int_equal(SELECT("sum(live_objects) FROM levels"), 2);
	sweep_before(all_services, RESOLUTION_FINEST, 2 * HOUR_MS);
	assert_int_equal(SELECT("count(*) FROM levels"), 0);
}

static void orphans_go_and_free_their_quotas(void **state UNUSED)
{
	db_script(
		&db,
		"INSERT INTO contexts (id, hash, uid, cut, stack) VALUES (1, 'used', 0, 0, '[1]'), (2, 'unused', 0, 0, '[1,2]');"
		"INSERT INTO locations (id, module, address) VALUES (1, 1, 1), (2, 1, 2)");
	add_window(RESOLUTION_COARSEST, add_series("used"), 0, 1);
	add_series("unused");
	orphans_remove(&db);
	assert_int_equal(SELECT("sum(id) FROM contexts"), 1);
	assert_int_equal(SELECT("sum(id) FROM locations"), 1);
	assert_int_equal(SELECT("contexts FROM quotas"), 1);
	assert_int_equal(series_count_rows(&db, 0), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		DATABASE_TEST(a_sweep_takes_the_old_rows_of_one_resolution),
		DATABASE_TEST(a_services_sweep_leaves_the_others_and_is_recorded),
		DATABASE_TEST(a_running_process_keeps_its_last_levels),
		DATABASE_TEST(the_minute_levels_of_an_hour_go_together),
		DATABASE_TEST(orphans_go_and_free_their_quotas),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Which levels count as rising. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <math.h>

#include "daemon/query/engine/trend.h"
#include "proto/base/hash.h"

#define POINTS 32
#define RUNS 2000

static double rate_of(const int64_t *levels, size_t count)
{
	int64_t times_ms[POINTS];

	for (size_t i = 0; i < count; i++)
		times_ms[i] = 1700000000000 + (int64_t)i * 10;
	return trend_of(times_ms, levels, count).per_ms * 10;
}

#define RATE(...) rate_of((int64_t[]){__VA_ARGS__}, COUNT_OF(((int64_t[]){__VA_ARGS__})))

static void leaks_rise(void **state UNUSED)
{
	assert_float_equal(RATE(5, 10, 15, 20), 5, 1e-6);
	/* After warming up, after a quiet start, and after a spike. */
	assert_float_equal(RATE(0, 9000, 9001, 9002, 9003, 9004, 9005, 9006, 9007), 1, 1e-6);
	assert_float_equal(RATE(7, 7, 7, 7, 7, 7, 7, 7, 8, 9, 10, 11, 12, 13, 14, 15), 1, 1e-6);
	assert_float_equal(RATE(900, 2, 3, 4, 5, 6, 7, 8, 9), 1, 1e-6);
	/* Slowing down. */
	assert_float_equal(RATE(0, 500, 900, 1200, 1400, 1450, 1500, 1550), 50, 1e-6);
	/* In steps, as when sampled; and an array that doubles. */
	assert_true(RATE(0, 0, 1, 1, 2, 2, 3, 3) > 0);
	assert_true(RATE(1, 2, 4, 4, 8, 8, 8, 8, 16, 16, 16, 16, 16, 16) > 0);
}

static void others_do_not(void **state UNUSED)
{
	assert_true(RATE(1, 2, 3) == 0);
	assert_true(RATE(5, 5, 5, 5, 5) == 0);
	assert_true(RATE(9, 7, 5, 3, 1) == 0);
	assert_true(RATE(1, 1, 1, 1, 1, 99, 99, 99) == 0);
	assert_true(RATE(1, 2, 3, 4, 1, 2, 3, 4, 1, 2, 3, 4) == 0);
	assert_true(RATE(10, 20, 30, 40, 50, 60, 70, 0) == 0);
}

static void a_cache_stops_counting_two_points_after_it_is_full(void **state UNUSED)
{
	int64_t levels[POINTS];

	for (int64_t count = TREND_MIN_POINTS; count <= POINTS; count++) {
		for (int64_t full = 0; full < count - 2; full++) {
			for (int64_t i = 0; i < count; i++)
				levels[i] = MIN(i, full) * 1000000;
			assert_true(rate_of(levels, (size_t)count) == 0);
		}
	}
}

/* Of RUNS series of a slope plus noise from 0 to 999, how many are found to rise. */
static size_t count_found(int64_t slope, int64_t cap, size_t count)
{
	int64_t levels[POINTS];
	uint64_t seed = 0;
	size_t found = 0;

	for (size_t run = 0; run < RUNS; run++) {
		for (size_t i = 0; i < count; i++, seed++)
			levels[i] = MIN(slope * (int64_t)i, cap) +
				    (int64_t)(hash64(&seed, sizeof seed, 0) % 1000);
		found += rate_of(levels, count) > 0;
	}
	return found;
}

static void noise_neither_makes_nor_hides_a_leak(void **state UNUSED)
{
	for (size_t count = 4; count <= POINTS; count += 4) {
		assert_in_range(count_found(0, 0, count), 0, RUNS / (count < 8 ? 15 : 1000));
		assert_in_range(count_found(10000, 10000 * (int64_t)count / 2, count), 0,
				count < 8 ? RUNS : RUNS / 500);
		assert_in_range(count_found(count < 8 ? 2000 : 700, INT64_MAX, count),
				RUNS * 98 / 100, RUNS);
	}
}

#define PLATEAU(...) \
	trend_plateau_start((int64_t[]){__VA_ARGS__}, COUNT_OF(((int64_t[]){__VA_ARGS__})))

static void a_plateau_follows_a_rise(void **state UNUSED)
{
	assert_int_equal(PLATEAU(0, 10, 20, 30, 30, 30), 3);
	assert_int_equal(PLATEAU(1, 1, 1, 1, 1, 99, 99, 99), 5);
	assert_int_equal(PLATEAU(0, 50, 100, 90, 110, 95, 112, 100), 2);
	assert_int_equal(PLATEAU(5, 5, 5, 5, 5), 0);
	assert_int_equal(PLATEAU(9, 5, 1, 1, 1), 0);
	assert_int_equal(PLATEAU(0, 10, 20, 30, 40, 50, 60, 70), 0);
	assert_int_equal(PLATEAU(10, 20, 30, 40, 10, 20, 30, 40), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(leaks_rise),
		cmocka_unit_test(others_do_not),
		cmocka_unit_test(a_cache_stops_counting_two_points_after_it_is_full),
		cmocka_unit_test(a_plateau_follows_a_rise),
		cmocka_unit_test(noise_neither_makes_nor_hides_a_leak),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

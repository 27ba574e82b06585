/* Which rows serve a time range. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "daemon/store/db/resolutions.h"
#include "proto/base/hash.h"
#include "proto/model/mib.h"

#define NOW_MS (20000 * DAY_MS + 13 * HOUR_MS + 1234567)

static const struct resolution kept[RESOLUTION_COUNT] = {
	{MINUTE_MS, 20000 * DAY_MS + 7 * HOUR_MS}, {HOUR_MS, 19993 * DAY_MS}, {DAY_MS, 0}};

/* From seconds to weeks ago. */
static int64_t random_time(uint64_t seed)
{
	uint64_t random = hash64(&seed, sizeof seed, 0);

	return NOW_MS - (int64_t)(random >> (32 + random % 20));
}

static int64_t finest_span_ms(int64_t time_ms)
{
	return kept[resolutions_finest_since(kept, time_ms)].span_ms;
}

static void check_pieces(const struct range *range)
{
	int64_t at_ms = range->from_ms;

	assert_in_range(range->count, 0, COUNT_OF(range->pieces));
	for (const struct range_piece *piece = range->pieces; piece < range->pieces + range->count;
	     piece++) {
		const struct resolution *resolution = &kept[piece->resolution];

		assert_int_equal(piece->from_ms, at_ms);
		assert_true(at_ms >= resolution->complete_since_ms);
		assert_int_equal(at_ms % resolution->span_ms, 0);
		at_ms = piece->to_ms;
		assert_true(at_ms == RANGE_OPEN || at_ms % resolution->span_ms == 0);
	}
	assert_int_equal(at_ms, range->to_ms);
}

static void pieces_tile_the_range_with_rows_that_exist(void **state UNUSED)
{
	for (uint64_t i = 0; i < 20000; i += 2) {
		int64_t a = random_time(i), b = random_time(i + 1);
		struct range range = range_cover(kept, MIN(a, b), MAX(a, b), NOW_MS);

		assert_true(range.from_ms <= MIN(a, b) && range.to_ms >= MAX(a, b));
		assert_true(MIN(a, b) - range.from_ms < finest_span_ms(MIN(a, b)));
		assert_true(MIN(range.to_ms, NOW_MS) - MAX(a, b) < finest_span_ms(MAX(a, b)));
		check_pieces(&range);
		range_split(&range, kept, resolutions_finest_since(kept, range.from_ms));
		check_pieces(&range);
	}
}

static void all_of_time_is_day_rows(void **state UNUSED)
{
	struct range range = range_cover(kept, UNKNOWN, UNKNOWN, NOW_MS);

	assert_int_equal(range.count, 1);
	assert_int_equal(range.pieces[0].resolution, RESOLUTION_COARSEST);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(pieces_tile_the_range_with_rows_that_exist),
		cmocka_unit_test(all_of_time_is_day_rows),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

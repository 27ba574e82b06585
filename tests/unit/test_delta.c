/* Deltas survive their encoding, and merge as the stored rows do. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>

#include "proto/fleet/delta.h"

static unsigned short seed[3] = {7, 1, 9};

static int64_t any_counter(void)
{
	static const int64_t edges[] = {0, 1, 48, INT64_MAX - 1, INT64_MAX};

	return nrand48(seed) % 2 ? edges[(size_t)nrand48(seed) % COUNT_OF(edges)]
				 : nrand48(seed) << nrand48(seed) % 32;
}

static struct delta with_owners(void)
{
	struct delta delta = delta_new();

	delta_add_series(
		&delta,
		&(struct series){.service = "api", .host = "web", .build_id = "", .labels = "{}"});
	delta_add_process(&delta, &(struct delta_process){
					  .info = {.program = "/bin/api", .ended_ms = UNKNOWN}});
	return delta;
}

static void append(struct delta *into, const struct delta *delta)
{
	struct buf bytes = {0};

	delta_encode(&bytes, delta);
	assert_false(bytes.failed);
	assert_null(delta_decode(into, (struct slice){bytes.data, bytes.size}));
	buf_free(&bytes);
}

static void every_value_survives(void **state UNUSED)
{
	static const double variances[] = {0, 380, 0.5, 0x1p63, 1e99};
	struct delta delta = with_owners(), copy = delta_new();

	for (int64_t context = 0; context < 5000; context++) {
		struct delta_row row = {{context % 2, 0, 60000, context * 1000003},
					context % 2 * 60001,
					{any_counter(), any_counter(), any_counter(),
					 variances[context % 5], variances[context / 5 % 5]},
					{.reported_ms = nrand48(seed)}};

		for (size_t i = 0; i < MIB_FIELD_COUNT; i++)
			row.mib.field[i] = nrand48(seed) % 5 ? any_counter() : UNKNOWN;
		assert_true(mib_reserve_buckets(&row.mib, (size_t)context % 4));
		for (size_t i = 0; i < row.mib.buckets; i++)
			row.mib.histogram[i] = any_counter();
		delta_add_row(&delta, &row);
		mib_clear(&row.mib);
	}
	append(&copy, &delta);
	assert_int_equal(copy.rows.count, 5000);
	TABLE_FOREACH (struct delta_row, row, &delta.rows) {
		const struct delta_row *same = table_find(&copy.rows, &row->key);

		assert_memory_equal(same, row, offsetof(struct delta_row, mib.histogram));
		assert_int_equal(same->mib.buckets, row->mib.buckets);
		assert_memory_equal(same->mib.histogram, row->mib.histogram,
				    row->mib.buckets * sizeof(int64_t));
	}
	delta_free(&delta);
	delta_free(&copy);
}

/* The clock goes back between the two, and the later level must still win. */
static void windows_add_and_levels_replace(void **state UNUSED)
{
	struct delta merged = delta_new();

	for (int64_t turn = 1; turn <= 2; turn++) {
		struct delta delta = with_owners();

		delta_add_row(&delta, &(struct delta_row){{DELTA_WINDOW, 0, 0, 1},
							  .tally = {.count = turn}});
		delta_add_row(&delta, &(struct delta_row){{DELTA_LIVE, 0, 180000 - turn * 60000, 1},
							  .tally = {.count = turn}});
		append(&merged, &delta);
		delta_free(&delta);
	}
	assert_int_equal(merged.series.count + merged.processes.count + merged.rows.count, 4);
	TABLE_FOREACH (struct delta_row, row, &merged.rows)
		assert_int_equal(row->tally.count, row->key.kind == DELTA_LIVE ? 2 : 3);
	delta_free(&merged);
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(every_value_survives),
					   cmocka_unit_test(windows_add_and_levels_replace)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

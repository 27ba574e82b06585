/* What every entry in the table of metrics must keep to. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "proto/model/metric.h"

static void each_has_its_own_name_and_position(void **state UNUSED)
{
	size_t count = 0;

	METRIC_FOREACH (metric) {
		assert_ptr_equal(metric_named(metric->name), metric);
		assert_ptr_equal(metric_at(metric->position), metric);
		assert_in_range(metric->position, 0, METRIC_COUNT - 1);
		assert_true(metric->column && metric->title && metric->missing_hint);
		count++;
	}
	assert_int_equal(count, METRIC_COUNT);
	assert_null(metric_named("alloc_bytes"));
}

static void what_was_not_measured_is_unknown(void **state UNUSED)
{
	struct figures nothing = figures_new(false, false);

	METRIC_FOREACH (metric)
		assert_int_equal(metric_value(metric, &nothing), UNKNOWN);
}

static void each_reads_its_own_figure(void **state UNUSED)
{
	struct figures figures = figures_new(true, true);

	figures.allocated = (struct tally){.count = 2, .bytes = 3};
	figures.live = (struct tally){.count = 5, .bytes = 7};
	figures_add_mib(
		&figures,
		&(struct mib){.AllocCount = 2, .TotalLifetime = 22, .TotalAccessCount = 13});
	assert_int_equal(metric_value(&metric_allocs, &figures), 2);
	assert_int_equal(metric_value(&metric_alloc_bytes, &figures), 3);
	assert_int_equal(metric_value(&metric_live_objects, &figures), 5);
	assert_int_equal(metric_value(&metric_live_bytes, &figures), 7);
	assert_int_equal(metric_value(&metric_lifetime, &figures), 11);
	assert_int_equal(metric_value(&metric_accesses, &figures), 13);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_has_its_own_name_and_position),
		cmocka_unit_test(what_was_not_measured_is_unknown),
		cmocka_unit_test(each_reads_its_own_figure),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

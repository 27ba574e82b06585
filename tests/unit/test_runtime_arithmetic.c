/* The runtime's shortcuts, against the plain way to compute the same. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "client/runtime/core/sampler.h"
#include "client/runtime/counting/streak.h"
#include "proto/model/stats.h"

#include <cmocka.h>

#define DRAWS 200000
#define MEAN (512 * KIBIBYTE)

static void distances_are_exponential(void **state UNUSED)
{
	int beyond[4] = {0};
	uint64_t random = 1;
	double sum = 0;

	for (int i = 0; i < DRAWS; i++) {
		uint64_t distance = sampler_distance(&random, MEAN);

		sum += (double)distance;
		for (uint64_t means = 0; means < COUNT_OF(beyond); means++)
			beyond[means] += distance > (uint64_t)MEAN / 8 + means * MEAN;
	}
	assert_float_equal(sum / DRAWS / (double)MEAN, 1, 0.01);
	for (int means = 0; means < 4; means++)
		assert_float_equal(beyond[means] / (double)DRAWS, exp(-0.125 - means), 0.004);
}

static void weights_round_the_inverse_chance_without_bias(void **state UNUSED)
{
	static const size_t sizes[] = {0, 16, 4096, MEAN / 2, MEAN, 3 * MEAN, SIZE_MAX};
	uint64_t random = 2;

	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		double exact = -1 / expm1(-((double)sizes[i] + 1) / MEAN), sum = 0;

		for (int draw = 0; draw < DRAWS; draw++) {
			uint32_t weight = sampler_weight(&random, MEAN, sizes[i]);

			assert_in_range(weight, floor(exact), ceil(exact));
			sum += weight - exact;
		}
		assert_float_equal(sum / DRAWS, 0, 0.005);
	}
	assert_in_range(sampler_weight(&random, GIBIBYTE, 0), GIBIBYTE, GIBIBYTE + 1);
}

static void each_size_is_in_the_first_class_that_holds_it(void **state UNUSED)
{
	assert_int_equal(stats_class_of(0), 1);
	assert_int_equal(stats_class_size(STATS_CLASS_COUNT - 1), STATS_LARGEST_CLASSED);
	for (size_t number = 1; number < 140; number++) {
		size_t largest = (size_t)stats_class_size(number);

		assert_int_equal(stats_class_of(largest), number);
		assert_int_equal(stats_class_of(largest + 1), number + 1);
	}
}

static int64_t below(unsigned short dice[3], int64_t limit)
{
	return nrand48(dice) % limit;
}

static void streaks_of_any_length_equal_the_merge_of_their_blocks(void **state UNUSED)
{
	struct mib by_block = {0}, by_streak = {0};
	struct mib_chain block_chain = {0}, streak_chain = {0};
	unsigned short dice[3] = {1, 2, 3};
	struct streak streak = {0};

	for (int i = 0; i < 20000; i++) {
		struct mib_block block = {.weight = 1, .alloc_ms = below(dice, 50)};

		block.size = below(dice, 2) ? below(dice, 100) : below(dice, INT32_MAX) * 2;
		block.dealloc_ms = block.alloc_ms + below(dice, 5);
		block.alloc_cpu = below(dice, 3);
		block.dealloc_cpu = below(dice, 3);
		block.accesses = below(dice, STREAK_MAX_ACCESSES);
		mib_add_block(&by_block, &block_chain, &block);
		streak_add_freed(&streak, &block);
		if (below(dice, 5))
			continue;
		streak_append_freed(&by_streak, &streak_chain, &streak);
		streak_empty(&streak);
		assert_memory_equal(by_streak.field, by_block.field, sizeof by_block.field);
		if (!below(dice, 3))
			by_block = by_streak = (struct mib){0};
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(distances_are_exponential),
		cmocka_unit_test(weights_round_the_inverse_chance_without_bias),
		cmocka_unit_test(each_size_is_in_the_first_class_that_holds_it),
		cmocka_unit_test(streaks_of_any_length_equal_the_merge_of_their_blocks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* One block's MIB and the merge, against values worked out by hand from LLVM's rules. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>

#include "proto/model/mib.h"

#define PARTS 12

/* size, weight, allocated and freed at, on CPUs, accesses */
static const struct mib_block first = {100, 1, 10, 30, 0, 1, 7, false};
static const struct mib_block second = {8, 1, 25, 525, 0, 0, 400, false};

static void assert_fields(const struct mib *mib, const int64_t expected[MIB_FIELD_COUNT])
{
	for (size_t i = 0; i < MIB_FIELD_COUNT; i++)
		if (mib->field[i] != expected[i])
			fail_msg("%s is %ld, not %ld", mib_fields[i].name, mib->field[i],
				 expected[i]);
}

static void one_block(void **state UNUSED)
{
	struct mib mib;

	mib_of_block(&mib, &first);
	assert_fields(&mib, (int64_t[]){1, 7, 7, 7, 100, 100, 100, 10, 30, 20,	20,  20, 0,
					1, 1, 0, 0, 0,	 0,   7,   7,  7,  350, 350, 350});
}

static void two_blocks_of_one_process(void **state UNUSED)
{
	struct mib_chain chain = {0};
	struct mib mib = {0};

	mib_add_block(&mib, &chain, &first);
	mib_add_block(&mib, &chain, &second);
	assert_fields(&mib, (int64_t[]){2, 407, 7, 400, 108, 8, 100,  25, 525,	520,   20,  500,  0,
					0, 1,	1, 1,	0,   0, 5007, 7,  5000, 10350, 350, 10000});
}

static void across_processes_counters_add_and_nothing_is_compared(void **state UNUSED)
{
	struct mib earlier, later;

	mib_of_block(&earlier, &second);
	mib_of_block(&later, &first);
	later.reported_ms = 1;
	memcpy(&earlier.NumMigratedCpu, (int64_t[]){3, 5, 7, 9}, 4 * sizeof(int64_t));
	memcpy(&later.NumMigratedCpu, (int64_t[]){30, 50, 70, 90}, 4 * sizeof(int64_t));
	assert_true(mib_merge(&later, &earlier));
	assert_fields(&later,
		      (int64_t[]){2, 407, 7,  400, 108, 8, 100,	 10, 30,   520,	  20,  500,  0,
				  1, 33,  55, 77,  99,	0, 5007, 7,  5000, 10350, 350, 10000});
}

static void a_sample_weighs_in_sums_alone(void **state UNUSED)
{
	struct mib_block sample = first;
	struct mib mib;

	sample.weight = 10;
	sample.sampled = true;
	mib_of_block(&mib, &sample);
	assert_fields(&mib, (int64_t[]){10,  70, 7,  7, 1000, 100, 100,	    10,	     30,
					200, 20, 20, 0, 1,    10,  UNKNOWN, UNKNOWN, UNKNOWN,
					0,   70, 7,  7, 3500, 350, 350});
}

static void what_is_not_measured_stays_unknown(void **state UNUSED)
{
	struct mib_block untouched = first;
	struct mib known, unknown;

	untouched.accesses = UNKNOWN;
	mib_of_block(&known, &first);
	mib_of_block(&unknown, &untouched);
	assert_true(mib_merge(&known, &unknown));
	for (size_t i = 0; i < MIB_FIELD_COUNT; i++)
		assert_int_equal(known.field[i] == UNKNOWN, mib_fields[i].needs == MIB_ACCESSES);
}

static void five_gib_is_five_gib(void **state UNUSED)
{
	struct mib mib;

	mib_of_block(&mib, &(struct mib_block){
				   .size = 5 * GIBIBYTE, .weight = 1, .accesses = 10 * GIBIBYTE});
	assert_int_equal(mib.TotalSize, 5368709120);
	assert_int_equal(mib.MinSize, 5368709120);
	assert_int_equal(mib.MaxSize, 5368709120);
	assert_int_equal(mib.MaxAccessDensity, 200);
}

static void sums_saturate(void **state UNUSED)
{
	struct mib huge = {0}, sum = {0};

	mib_of_block(&huge, &(struct mib_block){
				    .size = INT64_MAX / 2, .weight = 3, .accesses = INT64_MAX});
	assert_int_equal(huge.TotalSize, INT64_MAX);
	for (size_t i = 0; i < MIB_FIELD_COUNT; i++)
		huge.field[i] = INT64_MAX - 1;
	assert_true(mib_reserve_buckets(&huge, 1));
	huge.histogram[0] = INT64_MAX - 1;
	assert_true(mib_merge(&sum, &huge) && mib_merge(&sum, &huge));
	for (size_t i = 0; i < MIB_FIELD_COUNT; i++)
		assert_int_equal(sum.field[i], INT64_MAX - (mib_fields[i].rule != MIB_SUM));
	assert_int_equal(sum.histogram[0], INT64_MAX);
	mib_clear(&huge);
	mib_clear(&sum);
}

static void histograms_add_from_the_start_up_to_a_limit(void **state UNUSED)
{
	struct mib shorter = {.AllocCount = 1}, longer = {.AllocCount = 1};

	assert_true(mib_reserve_buckets(&shorter, 1));
	assert_true(mib_reserve_buckets(&longer, 100000));
	shorter.histogram[0] = 2;
	longer.histogram[0] = 3;
	longer.histogram[511] = 4;
	assert_true(mib_merge(&shorter, &longer));
	assert_int_equal(shorter.buckets, 512);
	assert_int_equal(shorter.histogram[0], 5);
	assert_int_equal(shorter.histogram[511], 4);
	mib_clear(&shorter);
	mib_clear(&longer);
}

static size_t below(unsigned short seed[3], size_t limit)
{
	return (size_t)nrand48(seed) % limit;
}

/* Small values tie often; now and then one is unknown or nearly saturated. */
static struct mib random_mib(unsigned short seed[3])
{
	struct mib mib = {.reported_ms = (int64_t)below(seed, 3)};

	for (size_t i = 0; i < MIB_FIELD_COUNT; i++) {
		size_t kind = below(seed, 40);

		mib.field[i] = !kind && i  ? UNKNOWN
			       : kind == 1 ? INT64_MAX - 5
					   : 1 + (int64_t)below(seed, 4);
	}
	assert_true(mib_reserve_buckets(&mib, below(seed, 5)));
	for (size_t i = 0; i < mib.buckets; i++)
		mib.histogram[i] = (int64_t)below(seed, 100);
	return mib;
}

static void order_and_grouping_do_not_matter(void **state UNUSED)
{
	unsigned short seed[3] = {2, 0, 26};

	for (int round = 0; round < 2000; round++) {
		struct mib parts[PARTS], in_order = {0};

		for (size_t i = 0; i < PARTS; i++) {
			parts[i] = random_mib(seed);
			assert_true(mib_merge(&in_order, &parts[i]));
		}
		for (size_t left = PARTS - 1; left; left--) {
			size_t taken = below(seed, left + 1);
			struct mib part = parts[taken];

			parts[taken] = parts[left];
			assert_true(mib_merge(&parts[below(seed, left)], &part));
			mib_clear(&part);
		}
		assert_fields(&parts[0], in_order.field);
		assert_int_equal(parts[0].buckets, in_order.buckets);
		assert_memory_equal(parts[0].histogram, in_order.histogram,
				    in_order.buckets * sizeof(int64_t));
		mib_clear(&parts[0]);
		mib_clear(&in_order);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_block),
		cmocka_unit_test(two_blocks_of_one_process),
		cmocka_unit_test(across_processes_counters_add_and_nothing_is_compared),
		cmocka_unit_test(a_sample_weighs_in_sums_alone),
		cmocka_unit_test(what_is_not_measured_stays_unknown),
		cmocka_unit_test(five_gib_is_five_gib),
		cmocka_unit_test(sums_saturate),
		cmocka_unit_test(histograms_add_from_the_start_up_to_a_limit),
		cmocka_unit_test(order_and_grouping_do_not_matter),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

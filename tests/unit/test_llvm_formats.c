/* LLVM's file formats, against files that LLVM wrote and values worked out by hand. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <stdlib.h>

#include "proto/formats/indexed.h"
#include "proto/formats/narrow.h"
#include "proto/formats/raw.h"
#include "proto/model/classify.h"
#include "proto/transport/mapping.h"

#define SAMPLES SOURCE_DIR "/tests/samples/"

static struct slice load(const char *path)
{
	int fd = mapping_open(path);
	struct slice content = mapping_of(fd);

	assert_true(content.size);
	close(fd);
	return content;
}

static struct mib merge_all(const char *path)
{
	struct slice content = load(path);
	struct raw_file file = {0};
	const struct raw_dump *dump;
	struct problem problem;
	struct mib all = {0};

	assert_int_equal(raw_read(&file, content, &problem), 0);
	dump = BUF_ITEMS(&file.dumps, struct raw_dump);
	for (size_t i = 0; i < dump->entry_count; i++) {
		struct mib mib;

		assert_true(
			raw_mib(dump, &raw_entries(&file, dump)[i], &(struct mib_chain){0}, &mib));
		assert_true(mib_merge(&all, &mib));
		mib_clear(&mib);
	}
	raw_free(&file);
	mapping_free(content);
	return all;
}

static void version_1_lacks_maximums_and_densities(void **state UNUSED)
{
	struct mib first = merge_all(SAMPLES "v1.memprofraw"),
		   second = merge_all(SAMPLES "v2.memprofraw");

	assert_int_equal(first.AllocCount, 7);
	assert_int_equal(first.TotalSize, 1199);
	assert_int_equal(first.TotalAccessCount, 6111);
	assert_int_equal(first.MaxSize, UNKNOWN);
	assert_int_equal(first.MaxAccessCount, UNKNOWN);
	assert_false(mib_can_classify(&first));
	assert_int_equal(second.TotalSize, 1198);
	assert_int_equal(second.MaxSize, 1000);
	assert_true(mib_can_classify(&second));
}

static void every_part_of_a_file_is_truncated_not_damaged(void **state UNUSED)
{
	struct slice content = load(SAMPLES "v5-histogram.memprofraw");
	struct problem problem;

	for (size_t size = 0; size < content.size; size++) {
		struct raw_file file = {0};

		assert_int_equal(raw_read(&file, (struct slice){content.data, size}, &problem),
				 -ENODATA);
		raw_free(&file);
	}
	mapping_free(content);
}

static void version_5_buckets_are_small_floats(void **state UNUSED)
{
	static const uint16_t buckets[] = {0x0fff, 0x1801, 0x19c5, 0x8f43};
	static const int64_t values[] = {4095, 4098, 5002, 1000192};
	uint8_t block[144 + sizeof buckets] = {1, [132] = COUNT_OF(buckets)};
	struct mib mib;

	memcpy(block + 144, buckets, sizeof buckets);
	assert_true(raw_mib(&(struct raw_dump){.version = 5},
			    &(struct raw_entry){.mib = {block, sizeof block}},
			    &(struct mib_chain){0}, &mib));
	assert_int_equal(mib.buckets, COUNT_OF(values));
	assert_memory_equal(mib.histogram, values, sizeof values);
	mib_clear(&mib);
}

static uint64_t guid(const char *name)
{
	return function_guid(slice_of_text(name));
}

static void functions_are_known_as_llvm_knows_them(void **state UNUSED)
{
	assert_int_equal(guid("main"), 0xdb956436e78dd5fa);
	assert_int_equal(guid("_Z3onei"), 0xad446a0c927fc750);
	assert_int_equal(guid("main.part.3.llvm.123"), guid("main"));
	assert_int_not_equal(guid("main.cold"), guid("main"));
	assert_int_not_equal(guid("main.llvm.1.cold"), guid("main"));
	assert_int_equal(
		source_place_of(1, &(struct frame){.line = 10, .declaration_line = 20}).line_offset,
		0xfff6);
}

static void add_context(void *records, const struct heap_frame *frames, size_t depth,
			const struct mib *mib)
{
	assert_int_equal(depth, 2);
	assert_int_equal(frames[0].place.function, guid("_Z3onei"));
	assert_int_equal(frames[1].place.column, 23);
	assert_int_equal(mib->TotalLifetime, 300000);
	heap_records_add(records, frames, depth, mib);
}

static void an_indexed_file_reads_back(void **state UNUSED)
{
	struct slice content = load(SAMPLES "indexed-v3-example.profdata");
	struct heap_records records = heap_records_new(), again = heap_records_new();
	struct problem problem;
	struct buf out = {0};

	assert_int_equal(indexed_read(content, add_context, &records, &problem), 0);
	heap_records_sort(&records);
	indexed_write(&out, &records);
	assert_int_equal(out.size, content.size);
	assert_int_equal(
		indexed_read((struct slice){out.data, out.size}, add_context, &again, &problem), 0);
	assert_int_equal(again.contexts.count, 1);
	buf_free(&out);
	heap_records_free(&records);
	heap_records_free(&again);
	mapping_free(content);
}

static void narrowing_keeps_the_class_at_the_thresholds(void **state UNUSED)
{
	unsigned short seed[3] = {1, 2, 3};
	int cold = 0;

	for (int i = 0; i < 100000; i++) {
		int64_t count = UINT32_MAX + (nrand48(seed) << (i % 13));
		struct mib wide = {.AllocCount = count, .MaxSize = 5 * GIBIBYTE};
		struct narrow_mib narrow;
		struct mib same = {0};

		wide.TotalLifetime = count * 200000 + jrand48(seed) / 32;
		wide.TotalLifetimeAccessDensity = count * 5 + jrand48(seed) / 2000000;
		narrow = narrow_mib(&wide);
		memcpy(same.field, narrow.field, sizeof same.field);
		assert_in_range(same.AllocCount, UINT32_MAX / 2, UINT32_MAX);
		assert_int_equal(same.MaxSize, UINT32_MAX);
		assert_int_equal(mib_classify(&same, &CLANG_THRESHOLDS),
				 mib_classify(&wide, &CLANG_THRESHOLDS));
		cold += mib_classify(&wide, &CLANG_THRESHOLDS) == CLASS_COLD;
	}
	assert_in_range(cold, 1000, 99000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(version_1_lacks_maximums_and_densities),
		cmocka_unit_test(every_part_of_a_file_is_truncated_not_damaged),
		cmocka_unit_test(version_5_buckets_are_small_floats),
		cmocka_unit_test(functions_are_known_as_llvm_knows_them),
		cmocka_unit_test(an_indexed_file_reads_back),
		cmocka_unit_test(narrowing_keeps_the_class_at_the_thresholds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

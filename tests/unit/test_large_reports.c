/* The helpers of large reports, against the plain way of doing the same. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdlib.h>
#include <zlib.h>

#include "daemon/query/engine/top.h"
#include "daemon/query/export/gzip.h"
#include "daemon/store/db/id_map.h"
#include "proto/base/hash.h"

static uint64_t random_at(uint64_t index)
{
	return hash64(&index, sizeof index, 0);
}

static void gzip_inflates_to_its_content(void **state UNUSED)
{
	for (size_t size = 1; size < 2000000; size = size * 7 + 1) {
		struct buf content = {0}, zipped = {0}, back = {0};
		z_stream stream = {0};

		for (size_t i = 0; i < size; i++)
			buf_put_byte(&content, (uint8_t)(random_at(i) % (size % 2 ? 256 : 3)));
		gzip_put(&zipped, &content);
		assert_true(!zipped.failed && buf_reserve(&back, size));
		assert_int_equal(inflateInit2(&stream, 16 + MAX_WBITS), Z_OK);
		stream.next_in = zipped.data;
		stream.avail_in = (uInt)zipped.size;
		stream.next_out = back.data;
		stream.avail_out = (uInt)size;
		assert_int_equal(inflate(&stream, Z_FINISH), Z_STREAM_END);
		assert_int_equal(stream.avail_in + stream.avail_out, 0);
		assert_memory_equal(back.data, content.data, size);
		inflateEnd(&stream);
		buf_free(&content);
		buf_free(&zipped);
		buf_free(&back);
	}
}

static int by_value(const void *left, const void *right, void *unused UNUSED)
{
	return ORDER(*(const uint64_t *)left, *(const uint64_t *)right);
}

static void the_top_is_the_start_of_a_full_sort(void **state UNUSED)
{
	uint64_t items[60], sorted[60], seed = 0;

	for (size_t count = 0; count <= COUNT_OF(items); count++) {
		for (size_t limit = 0; limit <= count + 1; limit++) {
			size_t expected = limit && limit < count ? limit : count;

			for (size_t i = 0; i < count; i++)
				items[i] = sorted[i] = random_at(seed++) % 40;
			qsort_r(sorted, count, sizeof sorted[0], by_value, NULL);
			assert_int_equal(
				top_sort(items, count, sizeof items[0], limit, by_value, NULL),
				expected);
			assert_memory_equal(items, sorted, expected * sizeof items[0]);
		}
	}
}

static void ids_of_any_size_keep_their_values(void **state UNUSED)
{
	struct id_map map = {0};

	assert_int_equal(id_map_get(&map, 1), 0);
	for (uint64_t i = 1; i < 5000; i++)
		assert_true(id_map_set(&map, (int64_t)random_at(i), i) &&
			    id_map_set(&map, (int64_t)i, i));
	for (uint64_t i = 1; i < 5000; i++) {
		assert_int_equal(id_map_get(&map, (int64_t)random_at(i)), i);
		assert_int_equal(id_map_get(&map, (int64_t)random_at(i) ^ 1), 0);
		assert_int_equal(id_map_get(&map, (int64_t)i), i);
	}
	id_map_free(&map);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(gzip_inflates_to_its_content),
		cmocka_unit_test(the_top_is_the_start_of_a_full_sort),
		cmocka_unit_test(ids_of_any_size_keep_their_values),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

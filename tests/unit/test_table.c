/* The hash table, against a plain array. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>

#include "proto/base/table.h"

#define KEYS 300

struct entry {
	uint64_t key, value;
};

static void random_insertions_and_removals(void **state UNUSED)
{
	struct table table = TABLE_OF(struct entry);
	unsigned short seed[3] = {7, 7, 7};
	uint64_t values[KEYS] = {0};
	size_t count = 0;

	for (uint64_t step = 1; step < 200000; step++) {
		uint64_t key = (uint64_t)nrand48(seed) % KEYS;
		struct entry *entry = table_find(&table, &key);
		bool added;

		assert_int_equal(entry ? entry->value : 0, values[key]);
		if (entry && nrand48(seed) % 2) {
			table_remove(&table, entry);
			values[key] = 0;
			count--;
		} else {
			entry = table_insert(&table, &key, &added);
			assert_int_equal(added, !values[key]);
			entry->value = values[key] = step;
			count += added;
		}
		assert_int_equal(table.count, count);
	}
	TABLE_FOREACH (struct entry, entry, &table)
		count -= entry->value == values[entry->key];
	assert_int_equal(count, 0);
	table_free(&table);
}

static int by_value(const void *left, const void *right, void *unused UNUSED)
{
	return ORDER(((const struct entry *)left)->value, ((const struct entry *)right)->value);
}

static void a_sorted_table_still_finds_its_entries(void **state UNUSED)
{
	struct table table = TABLE_OF(struct entry);

	table_sort(&table, by_value, NULL);
	for (struct entry each = {0}; each.key < 1000; each.key++)
		((struct entry *)table_insert(&table, &each.key, NULL))->value = 999 - each.key;
	table_sort(&table, by_value, NULL);
	for (struct entry each = {0}; each.key < 1000; each.key++)
		assert_ptr_equal(table_find(&table, &each.key), table_at(&table, 999 - each.key));
	table_free(&table);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_insertions_and_removals),
		cmocka_unit_test(a_sorted_table_still_finds_its_entries),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

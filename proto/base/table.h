/*
 * A hash table of fixed-size entries, each starting with its key. Keys are compared as bytes, so
 * they must have no padding. Entries lie in one array, in order of insertion until one is removed;
 * a pointer to an entry lasts until the next insertion or removal, an index until the next removal.
 */
#pragma once

#include "proto/base/buf.h"

struct table {
	size_t key_size;
	size_t entry_size;
	size_t count;
	struct buf entries;
	uint32_t *slots; /* index of an entry plus 1, or 0 */
	size_t slot_count;
};

/* An empty table of `type`, whose first member is named `key`. */
#define TABLE_OF(type) \
	((struct table){.key_size = sizeof(((type *)0)->key), .entry_size = sizeof(type)})

#define TABLE_FOREACH(type, entry, table) \
	for (type *entry = table_next(table, NULL); entry; entry = table_next(table, entry))

void *table_find(const struct table *table, const void *key);

/* Finds the entry, or adds a zeroed one with this key. NULL without memory. `added` is optional. */
void *table_insert(struct table *table, const void *key, bool *added);

/* The last entry takes the place of the removed one. */
void table_remove(struct table *table, void *entry);

/* Reorders the entries, as qsort_r would. Sorting them in any other way breaks later lookups. */
void table_sort(struct table *table, int (*compare)(const void *, const void *, void *),
		void *argument);

/* Leaves the table empty and usable. */
void table_free(struct table *table);

static inline void *table_at(const struct table *table, size_t index)
{
	return table->entries.data + index * table->entry_size;
}

static inline size_t table_index(const struct table *table, const void *entry)
{
	return (size_t)((const uint8_t *)entry - table->entries.data) / table->entry_size;
}

static inline void *table_next(const struct table *table, void *entry)
{
	uint8_t *next = entry ? (uint8_t *)entry + table->entry_size : table->entries.data;

	return table->count && next < table->entries.data + table->entries.size ? next : NULL;
}

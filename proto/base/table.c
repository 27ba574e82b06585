#include "proto/base/table.h"

#include <stdlib.h>

#include "proto/base/hash.h"
#include "proto/base/memory.h"

static size_t home_slot(const struct table *table, const void *key)
{
	/*
	 * Seeded by an address, which ASLR hides, so that a sender cannot choose keys that collide.
	 */
	return hash64(key, table->key_size, (uintptr_t)table->slots) & (table->slot_count - 1);
}

/* Most keys are a few words that were just written, which memcmp's wide loads would wait for. */
static inline bool keys_equal(const char *a, const char *b, size_t size)
{
	size_t at = 0;

	for (; at + sizeof(uint64_t) <= size; at += sizeof(uint64_t))
		if (__builtin_memcmp(a + at, b + at, sizeof(uint64_t)) != 0)
			return false;
	return at == size || memcmp(a + at, b + at, size - at) == 0;
}

/* The slot that holds the key, or the free slot where it belongs. */
static size_t probe(const struct table *table, const void *key)
{
	size_t slot = home_slot(table, key);

	while (table->slots[slot] &&
	       !keys_equal(table_at(table, table->slots[slot] - 1), key, table->key_size))
		slot = (slot + 1) & (table->slot_count - 1);
	return slot;
}

static void index_entries(struct table *table)
{
	memset(table->slots, 0, table->slot_count * sizeof *table->slots);
	for (size_t i = 0; i < table->count; i++) {
		size_t slot = home_slot(table, table_at(table, i));

		while (table->slots[slot])
			slot = (slot + 1) & (table->slot_count - 1);
		table->slots[slot] = (uint32_t)i + 1;
	}
}

static bool grow_slots(struct table *table)
{
	size_t slot_count = MAX(table->slot_count * 2, (size_t)16);
	uint32_t *slots = NULL;

	if (slot_count <= UINT32_MAX)
		slots = memory_resize(NULL, 0, slot_count * sizeof *slots);
	if (!slots)
		return false;
	memory_free(table->slots, table->slot_count * sizeof *slots);
	table->slots = slots;
	table->slot_count = slot_count;
	index_entries(table);
	return true;
}

void *table_find(const struct table *table, const void *key)
{
	uint32_t found = table->count ? table->slots[probe(table, key)] : 0;

	return found ? table_at(table, found - 1) : NULL;
}

void *table_insert(struct table *table, const void *key, bool *added)
{
	size_t slot;
	void *entry;

	if (table->count * 2 >= table->slot_count && !grow_slots(table))
		return NULL;
	slot = probe(table, key);
	if (added)
		*added = !table->slots[slot];
	if (table->slots[slot])
		return table_at(table, table->slots[slot] - 1);
	if (!buf_reserve(&table->entries, table->entry_size))
		return NULL;
	entry = table_at(table, table->count);
	memset(entry, 0, table->entry_size);
	memcpy(entry, key, table->key_size);
	table->entries.size += table->entry_size;
	table->slots[slot] = (uint32_t)++table->count;
	return entry;
}

void table_remove(struct table *table, void *entry)
{
	size_t mask = table->slot_count - 1;
	size_t hole = probe(table, entry);
	uint32_t removed = table->slots[hole];
	void *last = table_at(table, table->count - 1);

	/* Pull back the entries that probed past the hole. */
	for (size_t slot = (hole + 1) & mask; table->slots[slot]; slot = (slot + 1) & mask) {
		size_t home = home_slot(table, table_at(table, table->slots[slot] - 1));

		if (((slot - home) & mask) >= ((slot - hole) & mask)) {
			table->slots[hole] = table->slots[slot];
			hole = slot;
		}
	}
	table->slots[hole] = 0;
	if (entry != last) {
		table->slots[probe(table, last)] = removed;
		memcpy(entry, last, table->entry_size);
	}
	table->count--;
	table->entries.size -= table->entry_size;
}

void table_sort(struct table *table, int (*compare)(const void *, const void *, void *),
		void *argument)
{
	if (!table->count)
		return;
	qsort_r(table->entries.data, table->count, table->entry_size, compare, argument);
	index_entries(table);
}

void table_free(struct table *table)
{
	buf_free(&table->entries);
	memory_free(table->slots, table->slot_count * sizeof *table->slots);
	*table = (struct table){.key_size = table->key_size, .entry_size = table->entry_size};
}

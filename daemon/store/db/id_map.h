/*
 * A map from row ids to numbers. Ids lie close together, so the map is an array in pages. Large
 * reports read it several times faster than a hash table. All zeros is an empty map.
 */
#pragma once

#include "proto/base/base.h"

#define ID_MAP_PAGE_SIZE 256
#define ID_MAP_CHAINS 2048

struct id_page {
	struct id_page *next;
	uint64_t number;
	uint64_t values[ID_MAP_PAGE_SIZE];
};

struct id_map {
	struct id_page **chains;
};

/* Where the id's value is, or NULL. A value that was never set is 0. */
static inline uint64_t *id_map_find(const struct id_map *map, int64_t id)
{
	uint64_t number = (uint64_t)id / ID_MAP_PAGE_SIZE;

	for (struct id_page *page = map->chains ? map->chains[number % ID_MAP_CHAINS] : NULL; page;
	     page = page->next)
		if (page->number == number)
			return &page->values[(uint64_t)id % ID_MAP_PAGE_SIZE];
	return NULL;
}

static inline uint64_t id_map_get(const struct id_map *map, int64_t id)
{
	const uint64_t *value = id_map_find(map, id);

	return value ? *value : 0;
}

/* For qsort and bsearch. */
static inline int id_order(const void *left, const void *right)
{
	return ORDER(*(const int64_t *)left, *(const int64_t *)right);
}

/* False without memory. */
bool id_map_set(struct id_map *map, int64_t id, uint64_t value);
void id_map_free(struct id_map *map);

#include "daemon/store/db/id_map.h"

#include <stdlib.h>

bool id_map_set(struct id_map *map, int64_t id, uint64_t value)
{
	uint64_t number = (uint64_t)id / ID_MAP_PAGE_SIZE, *place = id_map_find(map, id);
	struct id_page *page;

	if (place) {
		*place = value;
		return true;
	}
	if (!map->chains && !(map->chains = calloc(ID_MAP_CHAINS, sizeof(struct id_page *))))
		return false;
	if (!(page = calloc(1, sizeof *page)))
		return false;
	page->number = number;
	page->values[(uint64_t)id % ID_MAP_PAGE_SIZE] = value;
	page->next = map->chains[number % ID_MAP_CHAINS];
	map->chains[number % ID_MAP_CHAINS] = page;
	return true;
}

void id_map_free(struct id_map *map)
{
	for (size_t i = 0; map->chains && i < ID_MAP_CHAINS; i++) {
		for (struct id_page *page = map->chains[i], *next; page; page = next) {
			next = page->next;
			free(page);
		}
	}
	free(map->chains);
	map->chains = NULL;
}

#include "daemon/ingest/definitions.h"

#define DENSE_SLACK 64

struct definition {
	uint64_t key;
	void *item;
};

struct definitions definitions_new(void)
{
	return (struct definitions){.sparse = TABLE_OF(struct definition)};
}

void definitions_clear(struct definitions *definitions, struct catalog *catalog)
{
	for (size_t i = 0; i < BUF_COUNT(&definitions->dense, void *); i++)
		catalog_release(catalog, BUF_ITEMS(&definitions->dense, void *)[i]);
	TABLE_FOREACH (struct definition, definition, &definitions->sparse)
		catalog_release(catalog, definition->item);
	buf_free(&definitions->dense);
	table_free(&definitions->sparse);
	*definitions = definitions_new();
}

bool definitions_add(struct definitions *definitions, uint64_t id, void *item)
{
	struct definition *definition;

	if (id < 2 * definitions->count + DENSE_SLACK) {
		while (BUF_COUNT(&definitions->dense, void *) <= id)
			if (!buf_push(&definitions->dense, &(void *){NULL}, sizeof(void *)))
				return false;
		BUF_ITEMS(&definitions->dense, void *)[id] = item;
	} else if ((definition = table_insert(&definitions->sparse, &id, NULL))) {
		definition->item = item;
	} else {
		return false;
	}
	definitions->count++;
	return true;
}

void *definitions_find_sparse(const struct definitions *definitions, uint64_t id)
{
	const struct definition *definition = table_find(&definitions->sparse, &id);

	return definition ? definition->item : NULL;
}

/* Lets the writer's SQL list the contexts of many packs, far more quickly than the views can. */
#pragma once

#include "daemon/store/db/db.h"

/*
 * Selects the contexts in the packs that `from` chooses, each once for every `owner`. Only one
 * owner's are in memory at a time.
 */
#define SELECT_CONTEXTS_OF_PACKS(from, owner)                                                       \
	"SELECT value FROM (SELECT pack_contexts(context, last_context, row_count, layout, digits)" \
	" AS list FROM " from " GROUP BY " owner "), json_each(list)"

void pack_contexts_register(struct db *db);

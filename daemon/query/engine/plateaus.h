/* The contexts that rose and have levelled off, which `growth` lists apart from its rows. */
#pragma once

#include "daemon/query/engine/keys.h"

/* Of the process in which a context rose most. */
struct plateau {
	struct hash128 key;
	int64_t context, processes, risen_bytes;
	json_t *details;
};

/* Takes over the plateau's details. `plateaus` is a table of struct plateau. */
void plateaus_add(struct report *report, struct table *plateaus, struct plateau plateau);

/* Adds the largest of them to the report's result, and frees the table. */
void plateaus_answer(struct report *report, struct table *plateaus);

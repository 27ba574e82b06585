/* What the stacks of a report lack, for its warnings. */
#pragma once

#include <jansson.h>

#include "daemon/store/read/reader.h"

struct flaws {
	struct id_map contexts; /* those that have been counted */
	size_t cut_count;
	struct table modules; /* those with a site that has no symbol, by name */
	bool saw_overflow;
};

void flaws_init(struct flaws *flaws);
void flaws_free(struct flaws *flaws);

/*
 * Counts each context once, however often it is read. `unnamed_in` is the module of its site if
 * that has no symbol, or else NULL. False without memory.
 */
bool flaws_note(struct flaws *flaws, int64_t context, bool cut,
		const struct stored_module *unnamed_in);

/* Both append to an array of warnings. */
void flaws_warn_of_stacks(const struct flaws *flaws, json_t *warnings);
void flaws_warn_of_symbols(const struct flaws *flaws, json_t *warnings);

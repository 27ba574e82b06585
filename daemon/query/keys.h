/* What rows are grouped by. */
#pragma once

#include "daemon/store/reader.h"

/* Whether the key depends on the series alone; otherwise it depends on the context alone. */
bool key_is_of_series(enum group group);

/* Appends the key. False if there is none, as for a label that the series lacks. */
bool key_put(struct buf *out, struct reader *reader, enum group group, const char *label,
	     const struct stored_series *series, int64_t context);

/* A frame's function; without symbols, its module and address. */
void key_put_function(struct buf *out, const struct stored_location *location,
		      const struct stored_frame *frame);

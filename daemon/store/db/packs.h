/* Reads and writes the rows of windows and levels, which are stored in packs. */
#pragma once

#include "daemon/store/db/pack_codec.h"
#include "daemon/store/db/resolutions.h"

enum pack_table {
	PACKS_OF_WINDOWS, /* owned by a series */
	PACKS_OF_LEVELS,  /* owned by a process */
};

struct pack_window {
	enum pack_table table;
	int64_t owner, resolution, start_ms;
};

struct row_change {
	int64_t owner, time_ms, context;
	const struct tally *tally;
	const struct mib *mib; /* a level has none */
};

/*
 * The changes must be in the order of their contexts. They add to the rows of a window. A level
 * replaces the stored one, and any earlier one among the changes.
 */
void packs_write(struct db *db, const struct pack_window *window, const struct row_change *changes,
		 size_t count);

/* The same for whole rows, at most PACK_ROWS. */
void packs_write_rows(struct db *db, const struct pack_window *window,
		      const struct context_row *rows, size_t count);

struct pack_scan {
	enum pack_table table;
	int64_t owner;
	struct range_piece piece;
	uint32_t columns;
	const struct buf *contexts; /* int64_t in rising order, or NULL for all */
};

/* The rows last only for the visit, and the visitor may not scan the same table. */
typedef void pack_visitor(void *argument, int64_t start_ms, const struct context_row *rows,
			  size_t count);

/* Visits rows in the order of their windows and contexts. */
void packs_read(struct db *db, const struct pack_scan *scan, pack_visitor *visit, void *argument);

/*
 * One row, or NULL. It lasts until the next call, which is quick if it asks for a neighbour. Only
 * for a transaction that does not write.
 */
const struct context_row *packs_find(struct db *db, const struct pack_window *window,
				     int64_t context);

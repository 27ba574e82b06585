/* Reads what a host sends from its database. No read stays open while the collector is asked. */
#pragma once

#include "daemon/store/db/db.h"
#include "proto/fleet/batch.h"

/* A context of the delta, by its row here. */
struct shipped_context {
	int64_t key;
	struct context_name {
		uint64_t id;
		int64_t uid;
	} name;
	int64_t number; /* at the collector; 0 until that is known */
};

struct shipment {
	struct batch_header header; /* but for the host and the release */
	struct delta delta;
	struct table contexts;
	int64_t newest;	 /* the last number that the outbox has given out */
	int64_t damaged; /* the number of an entry that cannot be read; or 0 */
};

/* The oldest entries of one epoch, merged; perhaps none. Free it in any case. */
bool shipment_read(struct shipment *shipment, struct db *db, int64_t running_epoch);
void shipment_free(struct shipment *shipment);

/* Where a series of definitions has got to. It starts zeroed. */
struct defining {
	size_t next_location, next_context;
	struct buf contexts; /* size_t: the indexes of those that the last part defined, in its
				order */
};

/* Appends the next part of the changed symbols and of the contexts without a number, if any is
 * left. */
bool shipment_define(struct shipment *shipment, struct db *db, struct defining *defining,
		     struct buf *out);

/* Once every context has its number. After this the shipment can only be freed. */
void shipment_encode(struct shipment *shipment, struct buf *out);

/* What a host posts to its collector: a run of its outbox's entries, merged into one delta. */
#pragma once

#include "proto/base/problem.h"
#include "proto/fleet/delta.h"

#define FLEET_BATCH_PATH "/v1/fleet/batch"
#define FLEET_DEFINITIONS_PATH "/v1/fleet/definitions"
#define FLEET_MAX_BODY_BYTES ((size_t)8 << 20)
#define FLEET_MAX_INFLATED_BYTES ((size_t)16 << 20)

struct batch_header {
	const char *host, *release;
	int64_t origin;		     /* the random id of the host's database */
	int64_t running_incarnation; /* the random id of this start of its daemon */
	int64_t incarnation;	     /* that of the start that wrote these entries */
	int64_t first, last; /* the entries' numbers; without entries, `last` is `first` - 1 */
	int64_t digest;	     /* of the last entry */
	int64_t first_ms, last_ms;
	int64_t behind_ms;	 /* the age of the oldest entry that waits behind these */
	int64_t dropped_records; /* that the host has ever dropped from its outbox */
	bool has_snapshot;	 /* it ends a snapshot that the collector asked for */
	/* The sum of batch_context_check over each kind's rows. An older collector has only the
	 * heap's. */
	uint64_t context_checks[MEMORY_KIND_COUNT];
	uint64_t peak_check; /* the same over the peaks' stacks, which older collectors skip */
};

/* Host and collector both compute this, to check that a number means the same context to both. */
static inline uint64_t batch_context_check(int64_t number, uint64_t id, int64_t uid)
{
	const uint64_t words[] = {(uint64_t)number, id, (uint64_t)uid};

	return hash64(words, sizeof words, 0);
}

void batch_encode(struct buf *out, struct batch_header *header, const struct delta *delta);

/* The header points into the bytes. Returns NULL, or what is wrong. */
const char *batch_decode(struct slice bytes, struct batch_header *header, struct delta *delta);

/* The body of a request is the version, and then its content, compressed. */
void fleet_pack(struct buf *body, const struct buf *content);

/* `content` points into `inflated`. Returns 0, -EFBIG, -ENOMEM or -EINVAL. */
int fleet_unpack(struct slice body, struct buf *inflated, struct slice *content,
		 struct problem *problem);

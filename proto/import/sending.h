/* The functions that every import format uses to send. A failure sticks to the channel's output. */
#pragma once

#include "proto/formats/heap_dump.h"
#include "proto/import/importer.h"

/* The most bytes that a record can take without its histogram. */
#define RECORD_BYTES_BOUND ((size_t)320)

/* The series that a file's batches go to. */
struct import_series {
	const struct import_source *source;
	const struct binary *program; /* may be NULL */
	struct slice service; /* if not empty, it is the default in place of the program's name */
	struct build_id build_id;
	struct wire_schema schema;
};

/*
 * Starts a batch that uses at most `modules` modules. Ids of modules and stacks from earlier
 * batches may no longer be valid.
 */
void sending_begin(struct importer *importer, const struct import_series *series, size_t modules,
		   int64_t time_ms, struct hash128 digest);

/* For a sender that gives its stacks ids of its own: forgets all modules and stacks. */
void sending_greet_anew(struct importer *importer, const struct import_series *series);

/* Whether the batch must end. `bound` is the sum of the size bounds of the records in it. */
bool sending_is_full(size_t records, size_t bound);

/* Each defines its module or stack if that is new, and returns the id. */
uint64_t sending_module(struct importer *importer, struct wire_module module);
uint64_t sending_stack(struct importer *importer, struct wire_stack *stack);

/* Ends importer->batch and sends it. sending_end also notes it for the file's result. */
void sending_put_batch(struct importer *importer);
void sending_end(struct importer *importer, const struct import_batch *batch);

/* Combines two digests into one. */
static inline struct hash128 digest_join(struct hash128 first, struct hash128 second)
{
	const struct hash128 both[] = {first, second};

	return hash128(both, sizeof both);
}

/* One function for each format. They return what importer_add does. */
int import_raw(struct importer *importer, const struct import_source *source,
	       struct import_result *result, struct problem *problem);
int import_sanstats(struct importer *importer, const struct import_source *source,
		    struct import_result *result, struct problem *problem);
int import_dump(struct importer *importer, const struct import_source *source, dump_reader *read,
		struct import_result *result, struct problem *problem);

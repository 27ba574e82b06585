/* For those who implement the reading functions. */
#pragma once

#include "daemon/store/read/reader.h"

void reader_fail(struct reader *reader, const struct problem *problem);
void reader_fail_overdue(struct reader *reader);

/* Appends a copy of the series if it matches the filter's service, host and labels. */
void reader_offer_series(struct reader *reader, const struct filter *filter, struct series series,
			 struct buf *out);

/* NULL if it has not been added; and after a failure. */
const struct stored_module *reader_module(const struct reader *reader, int64_t id);
const struct stored_module *reader_add_module(struct reader *reader, int64_t id,
					      const struct stored_module *module);

/* A location gets the frames that were added since the one before. Their texts are copied. */
void reader_add_frame(struct reader *reader, struct frame frame);
void reader_add_location(struct reader *reader, int64_t id, struct stored_location location);
bool reader_has_location(const struct reader *reader, int64_t id);

/* Frees all that was kept. */
void reader_forget(struct reader *reader);

/* SQLite's, in reader_tables.c, reader_rows.c and reader_frames.c. */
extern const struct reading_functions local_functions;

#define DECLARE_READING(prefix, name) \
	__typeof__(*((struct reading_functions *)0)->name) prefix##_##name

DECLARE_READING(local, first_ms);
DECLARE_READING(local, windows);
DECLARE_READING(local, summed_live);
DECLARE_READING(local, unfreed);
DECLARE_READING(local, ends);
DECLARE_READING(local, peaks);
DECLARE_READING(local, checks);
DECLARE_READING(local, live);
DECLARE_READING(local, levels);
DECLARE_READING(local, level_changes);
DECLARE_READING(local, residency);
DECLARE_READING(local, find_contexts);
DECLARE_READING(local, context_handles);
DECLARE_READING(local, context_id);
DECLARE_READING(local, context);
DECLARE_READING(local, load_location);

/* In reader_sums.c, for tallies only. It visits each context once. */
void sums_read(struct db *db, const struct resolution resolutions[RESOLUTION_IDS],
	       const struct series *series, const struct range *range, reading_visitor *visit,
	       void *argument);

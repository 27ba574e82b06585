/*
 * The changes that one or more commits of a host have made. Outbox entries and batches hold this.
 */
#pragma once

#include "proto/base/hash.h"
#include "proto/base/table.h"
#include "proto/model/process.h"
#include "proto/model/record.h"
#include "proto/model/residency.h"
#include "proto/model/stats.h"

/* A delta's weight is a measure of its memory. A row weighs about 1. */
#define DELTA_MAX_WEIGHT 65536

struct delta_series {
	struct hash128 key;
	struct series series; /* owns its texts */
};

struct delta_process {
	union {
		uint8_t key[WIRE_PROCESS_ID_SIZE];
		struct process info; /* starts with its token; the delta owns its texts */
	};
	size_t series;
	bool starts_afresh; /* its earlier live rows are void */
	bool has_stats;
	struct stats stats;
	int64_t latest_start_ms; /* of its live rows */
	char *texts;
};

enum delta_kind {
	DELTA_WINDOW, /* adds to a series */
	DELTA_LIVE,   /* replaces, for a process */
	DELTA_CHECKS, /* adds `tally.count` to a series; the kind of the check is added to this */
	DELTA_KIND_COUNT = DELTA_CHECKS + CHECK_KIND_COUNT,
};

struct delta_row {
	struct delta_key {
		int64_t kind;
		int64_t owner; /* the index of a series or of a process */
		int64_t start_ms;
		int64_t context; /* its row on the host; on the wire, its number at the collector */
		int64_t memory;
	} key;
	int64_t time_ms; /* of a live row */
	struct tally tally;
	struct mib mib;
};

/* The last of each hour, since a collector keeps no finer rows for a process. */
struct delta_residency {
	struct delta_residency_key {
		int64_t process, hour; /* the first is an index */
	} key;
	int64_t time_ms;
	struct residency residency;
};

/* The height of a process's peak in a window, with context 0; or a stack of a day's peak. */
struct delta_peak {
	struct delta_peak_key {
		int64_t process, start_ms, context;
	} key;
	struct peak peak;
};

struct delta {
	struct table series, processes, rows, peaks, residencies;
	struct buf locations; /* int64_t rows whose symbols have changed; these stay on the host */
	size_t weight;
	bool failed; /* for lack of memory */
};

struct delta delta_new(void);

/* Leaves it empty and usable. */
void delta_free(struct delta *delta);

/*
 * Each copies its argument. The first two return an index. A process that is added again replaces
 * the earlier copy.
 */
size_t delta_add_series(struct delta *delta, const struct series *series);
size_t delta_add_process(struct delta *delta, const struct delta_process *process);
void delta_add_row(struct delta *delta, const struct delta_row *row);
void delta_add_peak(struct delta *delta, const struct delta_peak *peak);
void delta_add_residency(struct delta *delta, size_t process, int64_t time_ms,
			 const struct residency *residency);
void delta_add_location(struct delta *delta, int64_t location);

const struct series *delta_series_of(const struct delta *delta, const struct delta_row *row);

void delta_encode(struct buf *out, const struct delta *delta);

/* Merges an encoded delta in, as changes that came later. Returns NULL, or what is wrong. */
const char *delta_decode(struct delta *delta, struct slice bytes);

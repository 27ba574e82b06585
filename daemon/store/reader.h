/*
 * The few reading functions that every report is written over. They read one snapshot, between
 * reader_begin and reader_end. An error sticks, and ends every later call at once.
 */
#pragma once

#include "daemon/store/db.h"
#include "daemon/store/id_map.h"
#include "daemon/store/resolutions.h"
#include "proto/request.h"

#define CONTEXT_ID_SIZE 17

/* A statement that goes through a table by id, and stays where it was last used. */
struct reader_cursor {
	sqlite3_stmt *row; /* or NULL */
	int64_t id;
};

struct reader {
	struct db db;
	int64_t deadline_ms;
	const _Atomic bool *cancelled;
	struct resolution resolutions[RESOLUTION_COUNT]; /* as of the last reader_range */
	struct reader_cursor context_cursor, location_cursor;
	struct id_map locations, modules;
	struct reader_chunk *chunk; /* holds what those point to */
	struct buf frames;	    /* scratch */
	bool saw_pending;	    /* a location that was read waits for the symbolizer */
	bool saw_no_debug_info;
};

struct stored_series {
	int64_t row, uid, sample_bytes, fields;
	char *service, *host, *build_id, *labels;
	bool histograms, imported;
};

/* Part of what one series has for one context. */
struct reading {
	int64_t context; /* a handle for reader_context */
	struct tally allocated, live;
	struct mib mib;
	int64_t time_ms; /* the start of its window; of a level, when it changed */
};

/* How much of the MIBs to read. What is not read is empty or unknown. */
enum detail {
	DETAIL_ALL,
	DETAIL_TOTALS, /* what the metrics and the class need */
	DETAIL_NONE,
};

/* What to read. A NULL scan is all of every context. */
struct scan {
	enum detail detail;
	const struct buf *contexts; /* int64_t handles in rising order, or NULL for all */
};

typedef void reading_visitor(void *argument, const struct stored_series *series,
			     const struct reading *reading);

struct stored_context {
	char id[CONTEXT_ID_SIZE];
	bool cut;
	size_t depth;
	int64_t locations[WIRE_MAX_DEPTH];
};

struct stored_module {
	char *name, *build_id;
};

/* NULL and UNKNOWN for what the symbols do not say. */
struct stored_frame {
	char *function, *linkage_name, *file;
	int64_t line, column, declaration_line;
	bool inlined;
};

struct stored_location {
	const struct stored_module *module; /* or NULL */
	uint64_t address;
	bool has_debug_info;
	size_t count; /* at least 1: without symbols, a frame with nothing in it */
	struct stored_frame *frames;
};

struct stored_process {
	const struct stored_series *series;
	char id[CONTEXT_ID_SIZE];
	const char *program, *state;
	int64_t row, pid, started_ms, reported_ms, ended_ms, exit_status, dropped;
};

typedef void process_visitor(void *argument, const struct stored_process *process);

int reader_open(struct reader *reader, const char *path, const _Atomic bool *cancelled,
		struct problem *problem);
void reader_close(struct reader *reader);

void reader_begin(struct reader *reader, int64_t deadline_ms);

/* Frees all that was read. Returns 0, -ETIMEDOUT or -EIO. */
int reader_end(struct reader *reader, struct problem *problem);

struct range reader_range(struct reader *reader, const struct request *request);
struct range reader_cover(struct reader *reader, const struct filter *filter, int64_t now_ms);

/* The start of the series' first window, as finely as that is still known; or UNKNOWN. */
int64_t reader_first_ms(struct reader *reader, const struct stored_series *series);

/* Fills an array of struct stored_series, which reader_free_series frees. */
void reader_series(struct reader *reader, const struct filter *filter, struct buf *series);
void reader_free_series(struct buf *series);
void reader_free_one_series(struct stored_series *series);

/* Allocations and freed blocks within the range. */
void reader_windows(struct reader *reader, const struct stored_series *series,
		    const struct range *range, const struct scan *scan, reading_visitor *visit,
		    void *argument);

enum process_choice {
	PROCESSES_ALL,
	PROCESSES_WITHOUT_GOODBYE, /* and those that said it only after the range */
};

/* The processes that ran at some time in the range. `pid` may be UNKNOWN. */
void reader_processes(struct reader *reader, const struct stored_series *series,
		      const struct range *range, int64_t pid, enum process_choice choice,
		      process_visitor *visit, void *argument);

/* What a process held at its last report, with the MIBs; and just before a time, without them. */
void reader_live(struct reader *reader, const struct stored_process *process,
		 const struct scan *scan, reading_visitor *visit, void *argument);
void reader_levels(struct reader *reader, const struct stored_process *process, int64_t time_ms,
		   const struct scan *scan, reading_visitor *visit, void *argument);

/* The last level of each window of the range in which it changed, earliest window first. */
void reader_level_changes(struct reader *reader, const struct stored_process *process,
			  const struct range *range, const struct scan *scan,
			  reading_visitor *visit, void *argument);

/* Allocations that the series' processes could not record. */
int64_t reader_dropped(struct reader *reader, const struct stored_series *series,
		       const struct range *range);

/* Up to `most` ids of contexts that start with `prefix`. */
size_t reader_find_contexts(struct reader *reader, const char *prefix, char ids[][CONTEXT_ID_SIZE],
			    size_t most);

/* Appends the handles of the context with this whole id, in rising order: each user has one. */
void reader_context_handles(struct reader *reader, const char *id, struct buf *handles);
void reader_context(struct reader *reader, int64_t handle, struct stored_context *context);

/* Never NULL. Valid until reader_end. */
const struct stored_location *reader_location(struct reader *reader, int64_t location);

/* How much of each kind is stored. */
typedef void count_visitor(void *argument, const char *name, int64_t count);
void reader_counts(struct reader *reader, count_visitor *visit, void *argument);

/* Passes on a pointer just allocated, and fails the reader if it is NULL. */
static inline void *reader_allocated(struct reader *reader, void *pointer)
{
	db_allocated(&reader->db, pointer);
	return pointer;
}

static inline bool reader_failed(const struct reader *reader)
{
	return reader->db.error;
}

/* For reader.c. */

void reader_free_frames(struct reader *reader);

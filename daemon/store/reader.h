/*
 * The few reading functions that every report is written over. They read one snapshot, between
 * reader_begin and reader_end. An error sticks, and ends every later call at once.
 */
#pragma once

#include "daemon/store/db.h"
#include "daemon/store/resolutions.h"
#include "proto/request.h"

#define CONTEXT_ID_SIZE 17

struct reader {
	struct db db;
	int64_t deadline_ms;
	const _Atomic bool *cancelled;
	struct table locations, modules;
	bool saw_pending; /* a location that was read waits for the symbolizer */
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

/* Fills an array of struct stored_series, which reader_free_series frees. */
void reader_series(struct reader *reader, const struct filter *filter, struct buf *series);
void reader_free_series(struct buf *series);

/* Allocations and freed blocks within the range. `context` is a context's whole id, or NULL. */
void reader_windows(struct reader *reader, const struct stored_series *series,
		    const struct range *range, const char *context, reading_visitor *visit,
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
		 reading_visitor *visit, void *argument);
void reader_levels(struct reader *reader, const struct stored_process *process, int64_t time_ms,
		   reading_visitor *visit, void *argument);

/* Allocations that the series' processes could not record. */
int64_t reader_dropped(struct reader *reader, const struct stored_series *series,
		       const struct range *range);

/* Up to `most` ids of contexts that start with `prefix`. */
size_t reader_find_contexts(struct reader *reader, const char *prefix, char ids[][CONTEXT_ID_SIZE],
			    size_t most);
void reader_context(struct reader *reader, int64_t handle, struct stored_context *context);

/* Never NULL. Valid until reader_end. */
const struct stored_location *reader_location(struct reader *reader, int64_t location);

/* For reader.c. */
void reader_init_frames(struct reader *reader);
void reader_free_frames(struct reader *reader);

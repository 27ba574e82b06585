/*
 * The reading functions that every report is built on. On SQLite they all see one snapshot, from
 * reader_begin to reader_end. The first error sticks, and every later call returns at once.
 */
#pragma once

#include "daemon/store/db/evictions.h"
#include "daemon/store/db/id_map.h"
#include "daemon/store/db/profile_file.h"
#include "daemon/store/db/resolutions.h"
#include "daemon/store/read/stored.h"
#include "proto/request/request.h"

struct reader;

/* How much of the MIBs to read. What is not read is empty or unknown. */
enum detail {
	DETAIL_ALL,
	DETAIL_TOTALS, /* what the metrics and the class need */
	DETAIL_NONE,
};

/* Distinctions that the visitor ignores, so the reader may merge such rows before the visit. */
enum merging {
	MERGE_SERIES = 1, /* but for whether they are imported */
	MERGE_CONTEXTS = 2,
};

struct scan {
	enum detail detail;
	const struct buf *contexts; /* int64_t handles in rising order, or NULL for all */
	unsigned merges;
	bool by_window;
};

enum process_choice {
	PROCESSES_ALL,
	PROCESSES_WITHOUT_GOODBYE, /* also those that exited after the range */
};

typedef void reading_visitor(void *argument, const struct series *series,
			     const struct reading *reading);
typedef void process_visitor(void *argument, const struct process *process);
typedef void peak_visitor(void *argument, const struct process *process, int64_t context,
			  const struct peak *peak);
typedef void checks_visitor(void *argument, int64_t context, const struct checks *checks);
typedef void residency_visitor(void *argument, int64_t time_ms, const struct residency *residency);
typedef void host_visitor(void *argument, const struct stored_host *host);

/*
 * SQLite and ClickHouse each implement these. Reports call them through READ or the functions
 * below.
 */
struct reading_functions {
	void (*resolutions)(struct reader *reader, struct resolution resolutions[RESOLUTION_IDS]);
	/* Passes every series that may match the filter to reader_offer_series. */
	void (*series)(struct reader *reader, const struct filter *filter, struct buf *out);
	/* The start of their first window of one size, or UNKNOWN. */
	int64_t (*first_ms)(struct reader *reader, struct series_set series, int64_t resolution);

	/* Allocations and freed blocks within the range. */
	void (*windows)(struct reader *reader, struct series_set series, const struct range *range,
			const struct scan *scan, reading_visitor *visit, void *argument);
	/* Signed changes of summed levels. A reading's time is 0 only for RESOLUTION_NOW. */
	void (*summed_live)(struct reader *reader, struct series_set series,
			    const struct range *range, const struct scan *scan,
			    reading_visitor *visit, void *argument);
	/* What the processes that ended within the range held then, as live tallies. */
	void (*unfreed)(struct reader *reader, struct series_set series, const struct range *range,
			const struct scan *scan, reading_visitor *visit, void *argument);
	/* How many processes that is, as the count of live tallies. */
	void (*ends)(struct reader *reader, struct series_set series, const struct range *range,
		     reading_visitor *visit, void *argument);
	/* Sanitizer statistics within the range. */
	void (*checks)(struct reader *reader, struct series_set series, const struct range *range,
		       checks_visitor *visit, void *argument);

	/* The processes that ran at some time in the range. `pid` may be UNKNOWN. */
	void (*processes)(struct reader *reader, struct series_set series,
			  const struct range *range, int64_t pid, enum process_choice choice,
			  process_visitor *visit, void *argument);
	/*
	 * `live` gives their blocks at the last report, with MIBs. `levels` gives tallies just
	 * before a time.
	 */
	void (*live)(struct reader *reader, struct process_set processes, const struct scan *scan,
		     reading_visitor *visit, void *argument);
	void (*levels)(struct reader *reader, struct process_set processes, int64_t time_ms,
		       const struct scan *scan, reading_visitor *visit, void *argument);
	/* The last level of each window of the range in which it changed, earliest window first. */
	void (*level_changes)(struct reader *reader, const struct process *process,
			      const struct range *range, const struct scan *scan,
			      reading_visitor *visit, void *argument);
	/* The height of each window of the range, or else the stacks that its days have. */
	void (*peaks)(struct reader *reader, struct process_set processes,
		      const struct range *range, bool of_stacks, peak_visitor *visit,
		      void *argument);
	/* The allocator statistics of a process's last report. False if it has sent none. */
	bool (*stats)(struct reader *reader, const struct process *process, struct stats *stats);
	/*
	 * What the kernel said of a process: the last before the range, and then the last of each
	 * window with a change, earliest first. Without a range, only the latest, with its title.
	 */
	void (*residency)(struct reader *reader, const struct process *process,
			  const struct range *range, residency_visitor *visit, void *argument);
	void (*hosts)(struct reader *reader, bool with_gaps_only, host_visitor *visit,
		      void *argument);

	/* Up to `most` ids of contexts that start with `prefix`. */
	size_t (*find_contexts)(struct reader *reader, const char *prefix,
				char ids[][CONTEXT_ID_SIZE], size_t most);
	/* Appends the handles of the context with this whole id, in rising order: each user has
	 * one. */
	void (*context_handles)(struct reader *reader, const char *id, struct buf *handles);
	void (*context_id)(struct reader *reader, int64_t handle, char id[CONTEXT_ID_SIZE]);
	void (*context)(struct reader *reader, int64_t handle, struct stored_context *context);
	/* Passes this location, and perhaps others, to reader_add_location. It may not exist. */
	void (*load_location)(struct reader *reader, int64_t location);

	/* `end` frees what one report has read, and `close` frees the rest. Both may be NULL. */
	void (*end)(struct reader *reader);
	void (*close)(struct reader *reader);
};

#define READ(function, reader, ...) ((reader)->functions->function(reader, __VA_ARGS__))

/* A statement that goes through a table by id, and stays where it was last used. */
struct reader_cursor {
	sqlite3_stmt *row; /* or NULL */
	int64_t id;
};

struct reader {
	struct db db;
	const struct reading_functions *usual, *functions; /* the latter for this report */
	struct cluster_reader *cluster;			   /* or NULL */
	int64_t deadline_ms;
	const _Atomic bool *cancelled;
	struct problem failure; /* of reader_fail */
	struct reader_cursor context_cursor, location_cursor;
	struct id_map locations, modules;
	struct reader_chunk *chunk; /* holds what those point to */
	struct buf frames;	    /* of the location being read */
	bool saw_pending;	    /* a location that was read waits for the symbolizer */
	bool saw_no_debug_info;

	/* Only for files. */
	int64_t end_ms;	     /* nothing is known of later times */
	struct reader *base; /* of the file to compare with, or NULL */
	bool is_at_base;     /* whose resolutions, hosts and evictions are read */
};

int reader_open(struct reader *reader, const char *path, const _Atomic bool *cancelled,
		struct problem *problem);
int reader_open_file(struct reader *reader, const struct profile_file *file,
		     const _Atomic bool *cancelled, struct problem *problem);
void reader_close(struct reader *reader);

/* From now on, a filter with `of_base_file` matches the series of this file. */
int reader_add_base_file(struct reader *reader, const struct profile_file *file,
			 struct problem *problem);

void reader_begin(struct reader *reader, int64_t deadline_ms);

/* Until reader_end, reads this daemon's own database even if it has a cluster. */
void reader_stay_local(struct reader *reader);

/* Frees all that was read. Returns 0, -ETIMEDOUT, -EBUSY or -EIO. */
int reader_end(struct reader *reader, struct problem *problem);

/* Fills an array of struct series, of every kind, which reader_free_series frees. */
void reader_series(struct reader *reader, const struct filter *filter, struct buf *series);
void reader_free_series(struct buf *series);

static inline void reader_context(struct reader *reader, int64_t handle,
				  struct stored_context *context)
{
	READ(context, reader, handle, context);
}

/* Never NULL. Valid until reader_end. */
const struct stored_location *reader_location(struct reader *reader, int64_t location);

/* There are none in a ClickHouse cluster, which keeps what its collectors give up. */
void reader_evictions(struct reader *reader, eviction_visitor *visit, void *argument);

/* How much of each kind this daemon's own database holds. */
typedef void count_visitor(void *argument, const char *name, int64_t count);
void reader_counts(struct reader *reader, count_visitor *visit, void *argument);

static inline void reader_out_of_memory(struct reader *reader)
{
	db_out_of_memory(&reader->db);
}

/* Passes on a pointer just allocated, and fails the reader if it is NULL. */
static inline void *reader_allocated(struct reader *reader, void *pointer)
{
	db_allocated(&reader->db, pointer);
	return pointer;
}

/* Appends to an array, and fails the reader if memory runs out. */
static inline void reader_push(struct reader *reader, struct buf *array, const void *item,
			       size_t size)
{
	if (!buf_push(array, item, size))
		reader_out_of_memory(reader);
}

/* A copy that lasts until reader_end. NULL for NULL, and without memory. */
char *reader_keep_text(struct reader *reader, const char *text);

static inline bool reader_failed(const struct reader *reader)
{
	return reader->db.error;
}

/*
 * What has been merged in memory since the last commit. The loop fills it; the writer applies it.
 */
#pragma once

#include "daemon/store/db/db.h"
#include "daemon/store/write/catalog.h"
#include "daemon/store/write/dumps.h"

struct window_change {
	struct window_key {
		struct series_item *series;
		struct stack *stack;
		int64_t start_ms, memory;
	} key;
	struct tally allocated;
	struct mib freed;
};

/* A process's last level within one window. */
struct live_change {
	struct live_key {
		struct process_item *process;
		struct stack *stack;
		int64_t start_ms, memory;
	} key;
	bool reported; /* false if a batch reserved the entry and then failed */
	int64_t batch, time_ms;
	struct tally live;
	struct mib held;
};

/* One record of a batch of totals. They stay in order, and the writer finds what is new in each. */
struct totals_change {
	struct process_item *process;
	struct stack *stack;
	uint64_t stack_id; /* the one that the process gave it */
	int64_t start_ms;
	struct tally allocated;
	struct mib freed; /* without a histogram */
	enum memory_kind memory;
};

/*
 * What a process holds of the blocks that one ancestor allocated at one stack. These stay in order.
 */
struct inherited_change {
	struct process_item *process;
	struct stack *stack;
	uint64_t stack_id;
	int64_t time_ms;
	uint8_t origin[WIRE_PROCESS_ID_SIZE];
	struct tally live;
};

/* One record about a peak. These stay in order too. */
struct peak_change {
	struct process_item *process;
	struct stack *stack; /* NULL for a height */
	enum peak_part part;
	struct peak peak;
};

struct process_change {
	struct process_item *key;
	bool reported;
	struct process info;
	bool has_stats;
	struct stats stats;
};

/* What the kernel last said of a process within one window. */
struct residency_change {
	struct residency_key {
		struct process_item *process;
		int64_t start_ms;
	} key;
	bool reported; /* as in struct live_change */
	int64_t time_ms;
	struct residency residency;
};

struct checks_change {
	struct checks_key {
		struct window_key window;
		int64_t kind;
	} key;
	int64_t count;
};

/* A piece of a file that a user has imported. */
struct import_change {
	struct import_key {
		uint8_t digest[WIRE_DIGEST_SIZE];
		int64_t uid;
	} key;
	struct series_item *series;
	int64_t time_ms;
};

struct changes {
	struct table windows, live, processes, checks, imports;
	struct table residencies;
	struct buf totals, peaks, inherited;
	struct buf dumps; /* struct dump_change, in order */
	size_t dump_bytes;
	size_t next_window;   /* the index after the one that was used last */
	size_t buckets;	      /* of all histograms */
	int64_t max_contexts; /* for each user, set before changes_write; 0 is no limit */
	bool added_locations; /* set by changes_write */
};

struct changes changes_new(void);

/* Leaves it empty and usable. */
void changes_clear(struct changes *changes, struct catalog *catalog);

static inline bool changes_are_empty(const struct changes *changes)
{
	return !changes->processes.count && !changes->imports.count;
}

/* Roughly, the memory that it holds. */
size_t changes_bytes(const struct changes *changes);

/* Records the process's present status. */
bool changes_note_process(struct changes *changes, struct process_item *process);

/* A record whose stack has been looked up. */
struct received_record {
	struct stack *stack;
	struct record record;
	size_t window_index, live_index, checks_index; /* scratch for changes_add_batch */
};

/* Merges all of a batch or, without memory, none of it. The caller then notes the process. */
bool changes_add_batch(struct changes *changes, struct process_item *process,
		       const struct wire_batch *batch, int64_t window_ms,
		       struct received_record *records, size_t count);

/* The same for a batch of an import, which has no live parts. */
bool changes_add_import(struct changes *changes, const struct import_change *import,
			int64_t window_ms, struct received_record *records, size_t count);

/* Takes over what the dump holds, unless it fails. The caller then notes the process. */
bool changes_add_dump(struct changes *changes, const struct import_change *import,
		      struct dump_change *dump);

/* A writer_function. It can be run again after a rollback. */
void changes_write(struct db *db, void *changes);

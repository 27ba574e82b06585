/*
 * Another profiler's picture of a heap. The readers of pprof, jemalloc and gperftools fill it in.
 */
#pragma once

#include "proto/base/problem.h"
#include "proto/base/table.h"
#include "proto/formats/elf.h"
#include "proto/model/frame.h"
#include "proto/model/series.h"

/* A longer name or path is cut, so that a location's frames always fit in one message. */
#define DUMP_MAX_TEXT ((size_t)4000)

/* Our pprof export has addresses relative to their modules, so each mapping is from 0 to this. */
#define PPROF_OWN_MAPPING_END ((uint64_t)1 << 48)

struct dump_mapping {
	uint64_t start, end, offset;
	const char *path;
	struct build_id build_id;
};

struct dump_location {
	uint64_t key;	  /* the same in every dump of one process */
	uint64_t address; /* in the process, and within the call instruction; or 0 */
	size_t mapping;	  /* its index plus 1, or 0 */
	size_t first_frame, frame_count;
};

/* Its figures are estimates for the whole heap: the sampling is undone. */
struct dump_stack {
	uint64_t key; /* likewise */
	size_t first, depth;
	bool cut;
	struct tally allocated, live;
};

struct heap_dump {
	int64_t sample_bytes; /* 0 if every block was counted, or if the file does not say */
	unsigned traits;      /* enum dump_trait */
	int64_t time_ms;      /* UNKNOWN if the file does not say */
	int64_t since_ms;     /* for the allocations of a span of time, its start; else UNKNOWN */
	uint64_t stack_end;   /* of the main thread, or 0 */

	struct buf mappings; /* struct dump_mapping; the program's come first */
	struct table locations, stacks;
	struct buf stack_locations; /* uint32_t: indexes of locations, innermost first */
	struct buf frames;	    /* struct frame */

	/* The rest is for the readers. */
	struct buf texts; /* char *, owned */
	size_t name_bytes, stack_start;
	uint64_t stack_key;
	bool failed;
};

struct heap_dump heap_dump_new(void);
void heap_dump_free(struct heap_dump *dump);

/*
 * Each reader fills a new dump, which the caller frees in any case. It returns 0, -ENODATA if the
 * file is truncated, or another negative errno.
 */
typedef int dump_reader(struct heap_dump *dump, struct slice bytes, struct problem *problem);

bool jemalloc_is_in(struct slice bytes);
int jemalloc_read(struct heap_dump *dump, struct slice bytes, struct problem *problem);
bool gperftools_is_in(struct slice bytes);
int gperftools_read(struct heap_dump *dump, struct slice bytes, struct problem *problem);
bool pprof_is_in(struct slice bytes);
int pprof_read(struct heap_dump *dump, struct slice bytes, struct problem *problem);

/* The rest is for the readers. A failure sticks, and heap_dump_finish reports it. */

/* Valid UTF-8 that lives as long as the dump. */
const char *heap_dump_text(struct heap_dump *dump, struct slice bytes);

/* Finds or adds a location, and returns its index. The frames are innermost first. */
uint32_t heap_dump_location(struct heap_dump *dump, size_t mapping, uint64_t address,
			    const struct frame *frames, size_t count);

/* A stack is its locations, innermost first, and then its figures. Equal stacks add up. */
void heap_dump_push(struct heap_dump *dump, uint32_t location);
void heap_dump_end_stack(struct heap_dump *dump, struct tally allocated, struct tally live);

/* Gives each location that has no mapping the one that holds its address. */
int heap_dump_finish(struct heap_dump *dump, struct problem *problem);

/* How many blocks one sample stands for, if they were drawn at this mean distance in bytes. */
double heap_dump_weight(double size, int64_t sample_bytes);

/* The tally of an estimate whose samples each have this weight. It drops fractions. */
struct tally heap_dump_tally(double count, double bytes, double weight);

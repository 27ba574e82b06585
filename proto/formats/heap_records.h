/*
 * A profile in the shape that clang wants. Each function has the contexts that allocate in it, and
 * the call sites that contexts pass through. Frames are source positions, so data from different
 * builds can merge.
 */
#pragma once

#include "proto/base/cursor.h"
#include "proto/base/hash.h"
#include "proto/base/table.h"
#include "proto/model/frame.h"
#include "proto/model/mib.h"

struct source_place {
	uint64_t function; /* its GUID */
	uint32_t line_offset, column;
};

struct heap_frame {
	struct source_place place;
	bool inlined;
};

struct heap_site {
	uint64_t function;     /* the GUID of the function whose record has this site */
	const struct mib *mib; /* NULL for a call */
	size_t first, depth;
};

struct heap_records {
	struct table places, contexts, calls;
	struct buf frames;	  /* uint32_t: twice the index of a place, plus 1 if inlined */
	struct buf sites;	  /* struct heap_site, after heap_records_sort */
	bool allows_any_inlining; /* adds the sites that more inlining would look for */
	bool failed;		  /* for lack of memory */
};

struct heap_context {
	struct hash128 key;
	size_t first, depth;
	struct mib mib;
};

/* The place that clang computes for a line and column of a function. */
struct source_place source_place_of(uint64_t function, const struct frame *frame);
uint64_t function_guid(struct slice linkage_name);

struct heap_records heap_records_new(void);
void heap_records_free(struct heap_records *records);

/* `frames` are innermost first, and the last is not inlined. Stacks with equal places merge. */
void heap_records_add(struct heap_records *records, const struct heap_frame *frames, size_t depth,
		      const struct mib *mib);

/*
 * Call this after the last heap_records_add. It sorts the sites by function, with allocations
 * before calls. The order does not depend on the order of adding.
 */
void heap_records_sort(struct heap_records *records);

struct heap_frame heap_site_frame(const struct heap_records *records, const struct heap_site *site,
				  size_t index);

/* One function's sites. */
struct heap_record {
	uint64_t function;
	const struct heap_site *sites;
	size_t allocation_count, call_count;
};

/* Advances `record`, which starts zeroed, to the next function. False at the end. */
bool heap_records_next(const struct heap_records *records, struct heap_record *record);

/*
 * The shared table: a process's totals by call stack, in a memfd that the daemon reads.
 * docs/protocol.md defines these bytes. An age is a number of milliseconds since the process began.
 */
#pragma once

#include "proto/wire/wire.h"

#define SHARED_MAGIC 0x54464f52504d454d /* "MEMPROFT" */
#define SHARED_VERSION 1
#define SHARED_ALIGNMENT ((size_t)64)
#define SHARED_MAX_BYTES GIBIBYTE
#define SHARED_MAX_ENTRY_BYTES ((size_t)32 << 10)
#define SHARED_MAX_CONTEXTS ((1U << 18) + 1)
#define SHARED_ADDRESS_BITS 48
/* Most forked children only exec. One that has no sample is not listed before this age. */
#define SHARED_YOUNG_CHILD_MS 1000

enum shared_flag {
	SHARED_FORKED = 1,	/* a child, which is not listed while it is young and empty */
	SHARED_MOVED = 2,	/* the process has gone on in another memfd */
	SHARED_UNSURE = 4,	/* `ending` may be a vfork child's, and holds only at the end */
	SHARED_KNOWS_CALLS = 8, /* these three say which allocator statistics are known */
	SHARED_KNOWS_FREES = 16,
	SHARED_KNOWS_OVERHEAD = 32,
	SHARED_KEEPS_PEAKS = 256, /* each context's frames are followed by struct shared_levels */
};

/* The only bytes that the daemon writes. The process compares them, and does nothing else. */
struct shared_receipt {
	int64_t held_until_ms;	/* Unix time; the daemon renews it while it reads the table */
	int64_t is_kept;	/* by systemd, across restarts of the daemon */
	int64_t read_edition;	/* the daemon has read the table as of this edition */
	int64_t stored_edition; /* and, if that has an ending, has it in the database */
};

struct shared_header {
	uint64_t magic;
	/* A later release may lengthen the header and the figures, and keep the version. */
	uint32_t version, header_bytes, figures_bytes, flags;
	int64_t used; /* bytes of the header and of the whole entries that follow it */
	int64_t interval_ms;
	int64_t shared_age_ms, shared_wall_ms; /* one moment, by both clocks */
	int64_t changed_ms;		       /* the age at the last change of any figure */
	int64_t dropped, gaps, resident_bytes;
	int64_t edition; /* rises after each change of the next four, and to ask for a reading */
	int64_t ending, exit_status, ended_age_ms, ended_wall_ms;
	struct shared_receipt receipt;
	/* Measured with resident_bytes, and unknown if that is. The rest of it is shared memory. */
	int64_t peak_resident_bytes, anonymous_bytes, file_bytes, swap_bytes;
};

/* Entries are only ever appended. A reader skips the kinds that it lacks. */
enum shared_kind {
	SHARED_PADDING,
	SHARED_HELLO,  /* a HELLO message; it is the first entry */
	SHARED_MODULE, /* a MODULE message, ahead of the contexts that use it */
	SHARED_CONTEXT,
	SHARED_CALLS,	  /* one thread's struct call_counts */
	SHARED_PEAKS = 8, /* struct shared_peaks, ahead of the contexts */
	/* These two are contexts too, and are numbered with the others. */
	SHARED_MAPPINGS = 12,
	SHARED_INHERITED, /* it begins with the id of the process that allocated the blocks */
};

struct shared_entry {
	uint32_t bytes; /* with these eight; a multiple of SHARED_ALIGNMENT */
	uint32_t kind;
};

/* Of some freed blocks, from the context's `first` one on, which counts samples from 0. */
struct shared_extremes {
	int64_t first, min_size, max_size, min_lifetime, max_lifetime;
};

struct shared_figures {
	uint64_t checksum; /* of the rest */
	int64_t changes;   /* how often the figures have changed */
	struct tally allocated, live;

	/* The freed blocks. Their count and bytes are those allocated less those live. */
	int64_t lifetime, migrated, overlaps, same_alloc_cpu, same_dealloc_cpu;
	int64_t last_alloc_ms, last_dealloc_ms;
	int32_t last_alloc_cpu, last_dealloc_cpu;
	/* Of the last interval with a free, of the one before that, and of all earlier ones. */
	struct shared_extremes extremes[3];

	/* The live blocks. */
	uint64_t births; /* the sum of the process's age at each one's allocation */
	int64_t oldest_ms, youngest_ms;
	int64_t min_size, max_size; /* since the context last held nothing */
	int64_t same_cpu;	    /* allocated on the CPU of the allocation before */
	int64_t youngest_cpu;
};

/* A change overwrites the older copy, so the newer one is whole whenever the process dies. */
struct shared_context {
	uint32_t depth, cut;
	struct shared_figures copies[2];
	uint64_t frames[]; /* a module's id above an address of SHARED_ADDRESS_BITS */
};

#define SHARED_PEAK_DAYS 2
#define SHARED_PEAK_PERIODS 64

struct shared_height {
	int64_t age_ms; /* plus 1; 0 if the place is unused */
	int64_t bytes;
	double variance;
};

/* The highest totals of the latest days and periods in which the total changed, in any order. */
struct shared_peaks {
	int64_t started_wall_ms;
	struct shared_day {
		int64_t serial; /* rises with each new peak of any day */
		struct shared_height height;
		double widening; /* the factor by which that variance allows for the bias */
	} days[SHARED_PEAK_DAYS];
	struct shared_height periods[SHARED_PEAK_PERIODS];
};

/* What a context held at the days' peaks, for those whose serial is at most this one. */
struct shared_levels {
	int64_t serial;
	struct shared_level {
		int64_t bytes;
		double variance;
	} days[SHARED_PEAK_DAYS];
};

_Static_assert(sizeof(struct shared_header) == 192 && sizeof(struct shared_figures) == 336 &&
		       sizeof(struct call_counts) == 480,
	       "the layout is the protocol's");

/* It tells a copy that was read in the middle of a change. Zeros give 0. */
static inline uint64_t shared_checksum(const void *figures, size_t bytes)
{
	uint64_t sum = 0, factor = 1, word;

#pragma GCC unroll 64
	for (size_t at = sizeof sum; at < bytes; at += sizeof word) {
		memcpy(&word, (const char *)figures + at, sizeof word);
		factor *= 0x9e3779b97f4a7c15;
		sum += word * factor;
	}
	return sum;
}

static inline void shared_extremes_add(struct shared_extremes *into,
				       const struct shared_extremes *from)
{
	into->min_size = MIN(into->min_size, from->min_size);
	into->max_size = MAX(into->max_size, from->max_size);
	into->min_lifetime = MIN(into->min_lifetime, from->min_lifetime);
	into->max_lifetime = MAX(into->max_lifetime, from->max_lifetime);
}

/* The files that LLVM's MemProf runtime writes: versions 1 to 5 are read, version 4 is written. */
#pragma once

#include "proto/base/problem.h"
#include "proto/formats/elf.h"

#define RAW_MAX_BUILD_ID 32

/* An executable range of the profiled process. */
struct raw_segment {
	uint64_t start, end;
	uint64_t offset; /* the load bias; in versions 1 and 2, the offset in the file */
	struct build_id build_id;
};

/* One MIB with its stack. Both point into the file. */
struct raw_entry {
	uint64_t stack_id;
	struct slice mib, pcs;
};

struct raw_dump {
	unsigned version;
	bool histograms;
	struct slice bytes, segments;
	size_t segment_count, first_entry, entry_count;
};

struct raw_file {
	struct buf dumps, entries;
};

/* Whether the bytes hold a dump, or the start of one. */
bool raw_is_in(struct slice bytes);

/*
 * Checks the whole file, and indexes it in *file. That starts zeroed, and the caller frees it even
 * on failure. Returns 0, -ENODATA if the file is truncated, or another negative errno.
 */
int raw_read(struct raw_file *file, struct slice bytes, struct problem *problem);
void raw_free(struct raw_file *file);

static inline const struct raw_entry *raw_entries(const struct raw_file *file,
						  const struct raw_dump *dump)
{
	return dump->entry_count ? BUF_ITEMS(&file->entries, struct raw_entry) + dump->first_entry
				 : NULL;
}

static inline size_t raw_depth(const struct raw_entry *entry)
{
	return entry->pcs.size / sizeof(uint64_t);
}

static inline uint64_t raw_pc(const struct raw_entry *entry, size_t index)
{
	uint64_t pc;

	memcpy(&pc, entry->pcs.data + index * sizeof pc, sizeof pc);
	return pc;
}

static inline bool raw_has_build_ids(const struct raw_dump *dump)
{
	return dump->version >= 3;
}

struct raw_segment raw_segment(const struct raw_dump *dump, size_t index);

/* The fields that a dump can have, as a mask with bit (tag - 1) for each. */
uint32_t raw_fields(const struct raw_dump *dump);

/* Overwrites *mib, which the caller clears. `chain` is as for mib_follow. False without memory. */
bool raw_mib(const struct raw_dump *dump, const struct raw_entry *entry, struct mib_chain *chain,
	     struct mib *mib);

/* A file being written. It starts zeroed. */
struct raw_writer {
	struct buf segments, mibs, stacks;
	uint64_t segment_count, entry_count;
};

void raw_put_segment(struct raw_writer *writer, const struct raw_segment *segment);
void raw_put_entry(struct raw_writer *writer, const struct mib *mib, const uint64_t *pcs,
		   size_t depth);

/* Appends the file to `out`, and frees the writer. */
void raw_finish(struct raw_writer *writer, struct buf *out);

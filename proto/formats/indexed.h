/* LLVM's indexed profile, which clang takes with -fmemory-profile-use. */
#pragma once

#include "proto/base/problem.h"
#include "proto/formats/heap_records.h"

#define INDEXED_MAGIC 0x8169666f72706cff
#define INDEXED_HAS_MEMPROF ((uint64_t)1 << 62)

/* Writes sorted records to an empty buffer, in the versions that clang 19 to 22 all read. */
void indexed_write(struct buf *out, const struct heap_records *records);

/* Fields that the file leaves out are UNKNOWN. */
typedef void indexed_visitor(void *argument, const struct heap_frame *frames, size_t depth,
			     const struct mib *mib);

/* Visits each context once, in a file of MemProf version 2 to 4. Returns 0 or a negative errno. */
int indexed_read(struct slice bytes, indexed_visitor *visit, void *argument,
		 struct problem *problem);

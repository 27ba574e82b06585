/* The YAML form of an indexed profile, which `llvm-profdata merge` reads from release 22 on. */
#pragma once

#include "proto/formats/heap_records.h"

/* The records must be sorted. `flush` is called after each site, and may empty the buffer. */
void yaml_write(struct buf *out, const struct heap_records *records, void (*flush)(void *),
		void *argument);

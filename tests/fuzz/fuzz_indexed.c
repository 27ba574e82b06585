/* Reads an indexed profile, and checks that what it writes of it reads back whole. */
#include <stdlib.h>

#include "proto/formats/indexed.h"

static void add(void *records, const struct heap_frame *frames, size_t depth, const struct mib *mib)
{
	if (depth <= 64 && !frames[depth - 1].inlined)
		heap_records_add(records, frames, depth, mib);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct heap_records records = heap_records_new(), again = heap_records_new();
	struct problem problem;
	struct buf out = {0};

	indexed_read((struct slice){data, size}, add, &records, &problem);
	heap_records_sort(&records);
	indexed_write(&out, &records);
	if (indexed_read((struct slice){out.data, out.size}, add, &again, &problem) < 0 ||
	    again.contexts.count != records.contexts.count)
		abort();
	heap_records_free(&records);
	heap_records_free(&again);
	buf_free(&out);
	return 0;
}

#include <stdlib.h>

#include "proto/base/compressed.h"

#define LIMIT ((size_t)1 << 20)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct slice bytes = {data, size};
	struct problem problem;
	struct buf out = {0};

	if (compressed_is_in(bytes) && compressed_read(&out, bytes, LIMIT, &problem) == 0 &&
	    out.size > LIMIT)
		abort();
	if (out.capacity > 2 * LIMIT)
		abort();
	buf_free(&out);
	return 0;
}

#include "tests/fuzz/dump_checks.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	read_and_check(jemalloc_is_in, jemalloc_read, (struct slice){data, size});
	return 0;
}

#include "tests/fuzz/dump_checks.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	read_and_check(gperftools_is_in, gperftools_read, (struct slice){data, size});
	return 0;
}

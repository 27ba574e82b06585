#include <stdlib.h>
#include <string.h>

#include "daemon/core/config_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	FILE *file = size ? fmemopen((void *)data, size, "r") : NULL;
	struct config config = {0};
	struct problem problem;

	if (!file)
		return 0;
	/* Every refusal names a line and a next step. */
	if (config_file_read(&config, file, "f", &problem) < 0 &&
	    (strncmp(problem.cause, "f:", 2) != 0 || strtol(problem.cause + 2, NULL, 10) < 1 ||
	     !problem.hint[0]))
		abort();
	config_free(&config);
	fclose(file);
	return 0;
}

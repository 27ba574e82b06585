#include "proto/base/memory.h"

#include <stdlib.h>

#include "proto/base/base.h"

void *memory_resize(void *block, size_t size UNUSED, size_t new_size)
{
	if (new_size)
		return realloc(block, new_size);
	free(block);
	return NULL;
}

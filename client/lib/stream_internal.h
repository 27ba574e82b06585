#pragma once

#include "client/lib/stream.h"

/* A descriptor that travels with the FILE message at `offset` in the definitions. */
struct stream_file {
	size_t offset;
	size_t path_offset;
	struct own_fd fd;
};

/* The runtime's options, copied from the environment before the program can overwrite it. */
#pragma once

#include "proto/places.h"
#include "proto/wire.h"

struct settings {
	struct wire_hello hello; /* names and schema */
	int64_t interval_ms;
	struct places places;
};

extern struct settings settings __attribute__((visibility("hidden")));

/* False, after a message, if a value is wrong. */
bool settings_read(void);

#pragma once

#include <stdbool.h>

/* Reads the settings and starts tracking, once the C library is ready. Returns whether it did. */
bool start_tracking(void);

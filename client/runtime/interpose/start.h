#pragma once

#include <stdbool.h>

/* Reads the settings and starts tracking, once. Returns whether it did. */
bool start_tracking(void);

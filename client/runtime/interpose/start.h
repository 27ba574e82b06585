#pragma once

#include <stdbool.h>

/* Reads the settings and starts tracking, once. Returns whether it did. */
bool start_tracking(void);

/* The two steps of a start that `memprofctl attach` orders. The second needs the settings. */
void start_prepare_late(void);
bool start_late(void);

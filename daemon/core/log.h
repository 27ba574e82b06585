/* One line to standard error for each event. Any thread may log. */
#pragma once

#include "proto/base/problem.h"

void log_line(const char *format, ...) PRINTF_LIKE(1, 2);

/* For events that a peer can cause at will. It logs at most 100 lines in 10 seconds. */
void log_limited(const char *format, ...) PRINTF_LIKE(1, 2);

void log_problem(const struct problem *problem);

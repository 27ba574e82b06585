/* Any report's answer as CSV. */
#pragma once

#include "daemon/query/engine/report.h"

/* Moves the result's rows to the body, and leaves its warnings as the summary. */
void csv_replace_result(struct report *report);

/* What --fail-above has found. */
#pragma once

#include <jansson.h>

#include "proto/request/request.h"

/*
 * Prints an answer's "gate" to standard error, and returns the exit status. `is_rate` says that its
 * figures are in bytes per second.
 */
int verdict_print(json_t *gate, const struct request *request, bool is_rate);

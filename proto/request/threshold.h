/* The value of --fail-above. */
#pragma once

#include "proto/model/metric.h"

struct threshold {
	bool is_relative;
	double amount; /* a share of the base; or in the metric's unit; or in bytes per second */
};

/* Both return NULL, or else describe what a valid value is. */
const char *threshold_parse_change(const char *text, const struct metric *metric,
				   struct threshold *threshold);
const char *threshold_parse_rate(const char *text, struct threshold *threshold);

/* The environment variables that `memprofctl run` sets and the runtime reads. */
#pragma once

#include <string.h>

#include "proto/util/units.h"

#define SERVICE_VARIABLE "MEMPROFD_SERVICE"
#define LABELS_VARIABLE "MEMPROFD_LABELS"
#define SAMPLE_VARIABLE "MEMPROFD_SAMPLE"
#define INTERVAL_VARIABLE "MEMPROFD_INTERVAL"
#define STATS_VARIABLE "MEMPROFD_STATS"
#define SPOOL_DIR_VARIABLE "MEMPROFD_SPOOL_DIR"
#define SEED_VARIABLE "MEMPROFD_SEED"

#define DEFAULT_SAMPLE_BYTES (512 * KIB)
#define DEFAULT_INTERVAL_MS (10 * SECOND_MS)

#define SAMPLE_FORMS "'all', or a mean distance from 1 to 1GiB such as 4096 or 512KiB"
#define INTERVAL_FORMS "a duration from 1ms to 1h, such as 200ms or 10s"
#define SWITCH_FORMS "1 or 0"

/* 0 stands for every allocation. The upper limit lets a weight fit 32 bits. */
static inline bool parse_sample(const char *text, int64_t *bytes)
{
	*bytes = 0;
	return strcasecmp(text, "all") == 0 ||
	       (parse_bytes(text, bytes) && *bytes >= 1 && *bytes <= GIB);
}

static inline bool parse_interval(const char *text, int64_t *ms)
{
	return parse_duration(text, ms) && *ms >= 1 && *ms <= HOUR_MS;
}

static inline bool parse_switch(const char *text, int64_t *on)
{
	return parse_count(text, on) && *on <= 1;
}

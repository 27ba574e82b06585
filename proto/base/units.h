/* Numbers as people type them. No parser here depends on the locale or allocates. */
#pragma once

#include "proto/base/base.h"

#define DURATION_FORMS "a duration such as 200ms, 10s, 5m, 2h or 7d"
#define TIME_FORMS "a duration ago (5m), RFC 3339 (2026-01-31T09:00:00Z), Unix seconds or 'now'"
#define TIME_TEXT_SIZE 40

/* The end of the year 9999, the last time that RFC 3339 can write. */
#define TIME_MAX_MS ((int64_t)253402300799999)

bool parse_count(const char *text, int64_t *count);

/* 4096, 512k, 512KiB, 1.5M, 2GB. Every unit is a power of 1024. */
bool parse_bytes(const char *text, int64_t *bytes);

/* 10%, 2.5 %. The share of 10% is 0.1. */
bool parse_percent(const char *text, double *share);

/* Parts add up: 1h30m. */
bool parse_duration(const char *text, int64_t *ms);

bool parse_time(const char *text, int64_t now_ms, int64_t *ms);

/* RFC 3339 in UTC, with milliseconds unless they are 0. */
void format_time(char out[TIME_TEXT_SIZE], int64_t ms);

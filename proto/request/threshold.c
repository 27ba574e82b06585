#include "proto/request/threshold.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "proto/base/units.h"

#define MAX_TEXT 64

/*
 * Copies the text without the spaces around it, and without a plus sign. False if it is too long.
 */
static bool copy_trimmed(char out[MAX_TEXT], const char *text, size_t size)
{
	while (size && (isspace((uint8_t)*text) || *text == '+'))
		text++, size--;
	while (size && isspace((uint8_t)text[size - 1]))
		size--;
	return size < MAX_TEXT && snprintf(out, MAX_TEXT, "%.*s", (int)size, text) >= 0;
}

static bool parse_amount(const char *text, enum metric_unit unit, int64_t *amount)
{
	if (unit == UNIT_BYTES)
		return parse_bytes(text, amount);
	return unit == UNIT_MILLISECONDS ? parse_duration(text, amount) : parse_count(text, amount);
}

const char *threshold_parse_change(const char *text, const struct metric *metric,
				   struct threshold *threshold)
{
	char trimmed[MAX_TEXT];
	int64_t amount;

	if (copy_trimmed(trimmed, text, strlen(text))) {
		*threshold = (struct threshold){.is_relative = true};
		if (parse_percent(trimmed, &threshold->amount))
			return NULL;
		if (parse_amount(trimmed, metric->unit, &amount)) {
			*threshold = (struct threshold){.amount = (double)amount};
			return NULL;
		}
	}
	return metric->unit == UNIT_BYTES
		       ? "a percentage such as 10% or 2.5%, or a size such as 4MiB"
	       : metric->unit == UNIT_MILLISECONDS
		       ? "a percentage such as 10% or 2.5%, or a duration such as 20ms"
		       : "a percentage such as 10% or 2.5%, or a count in plain digits";
}

/* A unit of time, with or without a number. */
static bool parse_period(const char *text, int64_t *ms)
{
	static const char *const words[][2] = {{"sec", "1s"}, {"second", "1s"}, {"minute", "1m"},
					       {"hr", "1h"},  {"hour", "1h"},	{"day", "1d"},
					       {"week", "1w"}};
	char counted[MAX_TEXT + 1];

	for (size_t i = 0; i < COUNT_OF(words); i++)
		if (strcasecmp(text, words[i][0]) == 0)
			text = words[i][1];
	snprintf(counted, sizeof counted, "%s%s", isdigit((uint8_t)*text) ? "" : "1", text);
	return parse_duration(counted, ms) && *ms;
}

const char *threshold_parse_rate(const char *text, struct threshold *threshold)
{
	const char *slash = strchr(text, '/');
	char size[MAX_TEXT], period[MAX_TEXT];
	int64_t bytes, ms;

	*threshold = (struct threshold){0};
	if (strcmp(text, "0") == 0)
		return NULL;
	if (!slash || !copy_trimmed(size, text, (size_t)(slash - text)) ||
	    !copy_trimmed(period, slash + 1, strlen(slash + 1)) || !parse_bytes(size, &bytes) ||
	    !parse_period(period, &ms))
		return "a rate such as 10MiB/h, 50KiB/s or 1GiB/d";
	threshold->amount = (double)bytes * SECOND_MS / (double)ms;
	return NULL;
}

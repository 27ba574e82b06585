#include "proto/base/units.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

#define DIGITS "0123456789"
#define MILLION 1000000

struct unit {
	const char *name;
	int64_t value;
};

/* A decimal number; its fraction is in millionths. */
struct decimal {
	int64_t whole, fraction;
};

/* Each scanner returns the text after what it read, or NULL. */
static const char *scan_count(const char *text, int64_t *count)
{
	size_t digits = strspn(text, DIGITS);

	*count = 0;
	for (size_t i = 0; i < digits; i++)
		if (__builtin_mul_overflow(*count, 10, count) ||
		    __builtin_add_overflow(*count, text[i] - '0', count))
			return NULL;
	return digits ? text + digits : NULL;
}

static const char *scan_decimal(const char *text, struct decimal *number)
{
	size_t digits;

	number->fraction = 0;
	text = scan_count(text, &number->whole);
	if (!text || *text != '.')
		return text;
	digits = strspn(++text, DIGITS);
	for (size_t i = 0; i < 6; i++)
		number->fraction = number->fraction * 10 + (i < digits ? text[i] - '0' : 0);
	return digits ? text + digits : NULL;
}

static int64_t scale(struct decimal number, int64_t unit)
{
	return saturating_add(saturating_multiply(number.whole, unit),
			      number.fraction * unit / MILLION);
}

/* A number and one of `units`, which list longer names before their prefixes. */
static const char *scan_quantity(const char *text, const struct unit *units, int64_t *value)
{
	struct decimal number;

	text = scan_decimal(text, &number);
	if (!text)
		return NULL;
	text += strspn(text, " ");
	for (; units->name; units++) {
		if (strncasecmp(text, units->name, strlen(units->name)) == 0) {
			*value = scale(number, units->value);
			return *value < INT64_MAX ? text + strlen(units->name) : NULL;
		}
	}
	return NULL;
}

bool parse_count(const char *text, int64_t *count)
{
	text = scan_count(text, count);
	return text && !*text;
}

bool parse_bytes(const char *text, int64_t *bytes)
{
	static const struct unit units[] = {{"KiB", KIBIBYTE}, {"KB", KIBIBYTE}, {"K", KIBIBYTE},
					    {"MiB", MEBIBYTE}, {"MB", MEBIBYTE}, {"M", MEBIBYTE},
					    {"GiB", GIBIBYTE}, {"GB", GIBIBYTE}, {"G", GIBIBYTE},
					    {"B", 1},	       {"", 1},		 {NULL, 0}};

	text = scan_quantity(text, units, bytes);
	return text && !*text;
}

bool parse_percent(const char *text, double *share)
{
	static const struct unit units[] = {{"%", MILLION}, {NULL, 0}};
	int64_t millionths = 0;

	text = scan_quantity(text, units, &millionths);
	*share = (double)millionths / MILLION / 100;
	return text && !*text;
}

bool parse_duration(const char *text, int64_t *ms)
{
	static const struct unit units[] = {{"ms", 1},	       {"min", MINUTE_MS}, {"s", SECOND_MS},
					    {"m", MINUTE_MS},  {"h", HOUR_MS},	   {"d", DAY_MS},
					    {"w", 7 * DAY_MS}, {NULL, 0}};
	int64_t part;

	*ms = 0;
	do {
		text = scan_quantity(text, units, &part);
		if (!text)
			return false;
		*ms = saturating_add(*ms, part);
	} while (*text);
	return *ms <= TIME_MAX_MS;
}

/* A number of exactly `digits` digits, followed by one of `separators` unless that is empty. */
static const char *scan_field(const char *text, size_t digits, const char *separators, int *field)
{
	int64_t value;

	if (!text || strspn(text, DIGITS) != digits)
		return NULL;
	text = scan_count(text, &value);
	*field = (int)value;
	if (!text || !*separators)
		return text;
	return *text && strchr(separators, *text) ? text + 1 : NULL;
}

static bool parse_zone(const char *text, int64_t *offset_ms)
{
	int hours = 0, minutes = 0;
	const char *end;

	*offset_ms = 0;
	if (strcasecmp(text, "Z") == 0)
		return true;
	if (*text != '+' && *text != '-')
		return false;
	end = scan_field(scan_field(text + 1, 2, ":", &hours), 2, "", &minutes);
	*offset_ms = (hours * HOUR_MS + minutes * MINUTE_MS) * (*text == '-' ? -1 : 1);
	return end && !*end && hours < 24 && minutes < 60;
}

static bool parse_rfc3339(const char *text, int64_t *ms)
{
	struct tm typed = {0}, normal;
	struct decimal seconds;
	int64_t offset_ms;

	text = scan_field(text, 4, "-", &typed.tm_year);
	text = scan_field(text, 2, "-", &typed.tm_mon);
	text = scan_field(text, 2, "Tt ", &typed.tm_mday);
	text = scan_field(text, 2, ":", &typed.tm_hour);
	text = scan_field(text, 2, ":", &typed.tm_min);
	if (!text || strspn(text, DIGITS) != 2)
		return false;
	text = scan_decimal(text, &seconds);
	if (!text || seconds.whole > 60 || !parse_zone(text, &offset_ms))
		return false;
	typed.tm_year -= 1900;
	typed.tm_mon -= 1;
	normal = typed;
	*ms = MAX(timegm(&normal) * SECOND_MS + scale(seconds, SECOND_MS) - offset_ms, 0);
	/* timegm turns 30 February into a day in March. */
	return normal.tm_mon == typed.tm_mon && normal.tm_mday == typed.tm_mday &&
	       normal.tm_hour == typed.tm_hour && normal.tm_min == typed.tm_min;
}

bool parse_time(const char *text, int64_t now_ms, int64_t *ms)
{
	struct decimal seconds;
	const char *end = scan_decimal(text, &seconds);
	int64_t ago_ms = 0;

	if (end && !*end)
		*ms = scale(seconds, SECOND_MS);
	else if (strcmp(text, "now") == 0 || parse_duration(text, &ago_ms))
		*ms = MAX(now_ms - ago_ms, 0);
	else if (!parse_rfc3339(text, ms))
		return false;
	return *ms <= TIME_MAX_MS;
}

void format_time(char out[TIME_TEXT_SIZE], int64_t ms)
{
	time_t seconds = ms / SECOND_MS;
	struct tm utc;
	size_t size = strftime(out, TIME_TEXT_SIZE, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &utc));

	if (ms % SECOND_MS)
		snprintf(out + size, TIME_TEXT_SIZE - size, ".%03dZ", (int)(ms % SECOND_MS));
	else
		snprintf(out + size, TIME_TEXT_SIZE - size, "Z");
}

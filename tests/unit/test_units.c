/* Numbers, durations and times as people type them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "proto/base/units.h"

#define REFUSED (-1)
#define NOW_MS ((int64_t)1769850000000) /* 2026-01-31T09:00:00Z */

struct example {
	const char *text;
	int64_t value;
};

static void check(bool (*parse)(const char *, int64_t *), const struct example *examples)
{
	for (; examples->text; examples++) {
		int64_t value;

		if (!parse(examples->text, &value))
			value = REFUSED;
		if (value != examples->value)
			fail_msg("'%s' gives %lld", examples->text, (long long)value);
	}
}

static void counts(void **state UNUSED)
{
	static const struct example examples[] = {{"0", 0},
						  {"007", 7},
						  {"9223372036854775807", INT64_MAX},
						  {"9223372036854775808", REFUSED},
						  {"", REFUSED},
						  {"-1", REFUSED},
						  {"1.5", REFUSED},
						  {"0x10", REFUSED},
						  {0}};

	check(parse_count, examples);
}

static void bytes(void **state UNUSED)
{
	static const struct example examples[] = {{"4096", 4096},
						  {"512k", 524288},
						  {"512 KiB", 524288},
						  {"1.5M", 1572864},
						  {"2GB", 2147483648},
						  {"1,5M", REFUSED},
						  {"M", REFUSED},
						  {"1.M", REFUSED},
						  {"5 kilos", REFUSED},
						  {"9999999999999G", REFUSED},
						  {0}};

	check(parse_bytes, examples);
}

static void durations(void **state UNUSED)
{
	static const struct example examples[] = {{"200ms", 200},
						  {"10s", 10000},
						  {"5m", 300000},
						  {"5min", 300000},
						  {"1h30m", 5400000},
						  {"0.5d", 43200000},
						  {"2w", 1209600000},
						  {"5", REFUSED},
						  {"", REFUSED},
						  {"-5s", REFUSED},
						  {"5months", REFUSED},
						  {"1h30", REFUSED},
						  {"99999999999d", REFUSED},
						  {0}};

	check(parse_duration, examples);
}

static bool parse_time_now(const char *text, int64_t *ms)
{
	return parse_time(text, NOW_MS, ms);
}

static void times(void **state UNUSED)
{
	static const struct example examples[] = {{"now", NOW_MS},
						  {"5m", NOW_MS - 300000},
						  {"9000w", 0},
						  {"1769850000.25", NOW_MS + 250},
						  {"2026-01-31T09:00:00Z", NOW_MS},
						  {"2026-01-31 10:30:00.5+01:30", NOW_MS + 500},
						  {"2026-01-31t04:00:00-05:00", NOW_MS},
						  {"2024-02-29T00:00:00Z", 1709164800000},
						  {"2026-02-29T00:00:00Z", REFUSED},
						  {"2026-01-31T24:00:00Z", REFUSED},
						  {"2026-01-31T09:00:00", REFUSED},
						  {"2026-01-31", REFUSED},
						  {"1769850000000", REFUSED}, /* milliseconds */
						  {0}};

	check(parse_time_now, examples);
}

static void formatted_times_parse_back(void **state UNUSED)
{
	char text[TIME_TEXT_SIZE];

	format_time(text, NOW_MS + 7);
	assert_string_equal(text, "2026-01-31T09:00:00.007Z");
	for (int64_t ms = 0, parsed; ms < TIME_MAX_MS; ms = ms * 3 / 2 + 1000) {
		format_time(text, ms);
		assert_true(parse_time(text, 0, &parsed));
		assert_int_equal(parsed, ms);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(counts),
		cmocka_unit_test(bytes),
		cmocka_unit_test(durations),
		cmocka_unit_test(times),
		cmocka_unit_test(formatted_times_parse_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "client/ctl/print/human.h"

#include <inttypes.h>
#include <math.h>
#include <time.h>

#include "client/ctl/print/output.h"
#include "proto/base/function_name.h"
#include "proto/base/units.h"

#define FORMATTED(...)                                                    \
	({                                                                \
		struct human result_;                                     \
		snprintf(result_.text, sizeof result_.text, __VA_ARGS__); \
		result_;                                                  \
	})

static const struct human unknown = {"-"};

/* Three significant digits. */
static struct human scaled(double value, const char *unit)
{
	return FORMATTED("%.*f%s", value < 9.995 ? 2 : value < 99.95 ? 1 : 0, value, unit);
}

static struct human in_steps(int64_t amount, double step, const char *const units[6])
{
	double value = (double)amount / step;
	size_t i = 0;

	for (; value >= 999.5 && i < 5; i++)
		value /= step;
	return scaled(value, units[i]);
}

struct human human_bytes(int64_t bytes)
{
	static const char *const units[] = {" KiB", " MiB", " GiB", " TiB", " PiB", " EiB"};

	if (bytes == UNKNOWN)
		return unknown;
	return bytes < KIBIBYTE ? FORMATTED("%" PRId64 " B", bytes) : in_steps(bytes, 1024, units);
}

struct human human_count(int64_t count)
{
	struct human digits = FORMATTED("%" PRId64, count), grouped = {""};
	size_t size = strlen(digits.text), at = 0;

	if (count == UNKNOWN)
		return unknown;
	for (size_t i = 0; i < size; i++) {
		if (i && (size - i) % 3 == 0)
			grouped.text[at++] = ',';
		grouped.text[at++] = digits.text[i];
	}
	return grouped;
}

struct human human_quantity(int64_t count)
{
	static const char *const units[] = {"k", "M", "G", "T", "P", "E"};

	return count < 100000 ? human_count(count) : in_steps(count, 1000, units);
}

struct human human_duration(int64_t ms)
{
	if (ms == UNKNOWN)
		return unknown;
	if (ms < SECOND_MS)
		return FORMATTED("%" PRId64 " ms", ms);
	if (ms < MINUTE_MS)
		return scaled((double)ms / SECOND_MS, " s");
	if (ms < HOUR_MS)
		return scaled((double)ms / MINUTE_MS, " min");
	return ms < DAY_MS ? scaled((double)ms / HOUR_MS, " h") : scaled((double)ms / DAY_MS, " d");
}

struct human human_metric(const struct metric *metric, int64_t value)
{
	switch (metric->unit) {
	case UNIT_BYTES:
		return human_bytes(value);
	case UNIT_MILLISECONDS:
		return human_duration(value);
	case UNIT_BLOCKS:
	case UNIT_ACCESSES:
		break;
	}
	return human_quantity(value);
}

struct human human_amount(const struct metric *metric, double value, bool with_sign)
{
	const char *sign = value < 0 ? "-" : value > 0 && with_sign ? "+" : "";
	double size = fabs(value);
	struct human whole;

	if (isnan(value))
		return unknown;
	whole = human_metric(metric, llround(fmin(size, 0x1p62)));
	if (size >= 99.95 || size == floor(size))
		return FORMATTED("%s%s", sign, whole.text);
	return FORMATTED("%s%.*g%s", sign, size < 1 ? 2 : 3, size, strchrnul(whole.text, ' '));
}

struct human human_percent(int64_t part, int64_t whole)
{
	if (part == UNKNOWN || whole <= 0)
		return unknown;
	return FORMATTED("%.1f%%", 100.0 * (double)part / (double)whole);
}

struct human human_error(int64_t error, int64_t value)
{
	double percent = 100.0 * (double)error / (double)MAX(value, 1);

	if (error <= 0)
		return (struct human){""};
	return FORMATTED("±%.*f%%", percent < 0.95 ? 1 : 0, MAX(percent, 0.1));
}

struct human human_time(const char *rfc3339)
{
	struct human local;
	struct tm fields;
	time_t seconds;
	int64_t ms;

	if (!rfc3339 || !parse_time(rfc3339, 0, &ms))
		return unknown;
	seconds = ms / SECOND_MS;
	strftime(local.text, sizeof local.text, "%Y-%m-%d %H:%M:%S",
		 localtime_r(&seconds, &fields));
	return local;
}

struct human human_range(json_t *answer)
{
	json_t *range = json_object_get(answer, "range");
	struct human until = human_time(text_at(range, "until"));

	if (!text_at(range, "since"))
		return FORMATTED("up to %s", until.text);
	return FORMATTED("from %s to %s", human_time(text_at(range, "since")).text, until.text);
}

struct human human_error_at(json_t *object, const char *key)
{
	return human_error(number_at(json_object_get(object, "standard_error"), key),
			   number_at(object, key));
}

void human_put_function(struct buf *out, json_t *frame, bool brief)
{
	const char *function = text_at(frame, "function"), *module = text_at(frame, "module");

	if (function && brief)
		function_name_put_brief(out, function);
	else if (function)
		buf_put_text(out, function);
	else if (module)
		buf_printf(out, "%s+%s", module, text_at(frame, "address"));
	else
		buf_put_text(out, "[unknown]");
}

void human_put_sparkline(struct buf *out, const double *values, size_t count, double least)
{
	static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
	double most = least;

	for (size_t i = 0; i < count; i++)
		most = fmax(most, values[i]);
	for (size_t i = 0; i < count; i++) {
		double share = most > least ? (values[i] - least) / (most - least) : 0;

		buf_put_text(out, isnan(values[i]) ? " " : bars[lround(fmax(share, 0) * 7)]);
	}
}

void human_put_bar(struct buf *out, double share, size_t width)
{
	static const char *const parts[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
	size_t eighths = share > 0 ? (size_t)ceil(fmin(share, 1) * 8 * (double)width) : 0;

	for (size_t i = 0; i < eighths / 8; i++)
		buf_put_text(out, "█");
	buf_put_text(out, parts[eighths % 8]);
}

#include "proto/wire/shared_peaks.h"

#include "proto/base/units.h"

/* While a process with more stacks than this grows, they are sent again only after a rise of 1%. */
#define MANY_STACKS 1000
#define RISE_PART 100
#define MAX_WIDENING 100

static bool is_plausible(const struct shared_height *height)
{
	return height->age_ms >= 0 && height->age_ms <= TIME_MAX_MS && height->bytes >= 0;
}

static struct peak peak_of(const struct shared_height *height, int64_t origin_ms)
{
	return (struct peak){MAX(origin_ms + height->age_ms - 1, 0), height->bytes,
			     height->variance};
}

static bool wants_stacks(const struct peaks_reading *reading, const struct day_seen *seen,
			 const struct shared_day *now, bool is_over)
{
	bool has_risen = now->height.bytes - seen->bytes > now->height.bytes / RISE_PART;

	/* The last reading is the only one that no change can disturb. */
	if (reading->is_last)
		return true;
	/* A reading that ran beside the peak may have missed its newest contexts. */
	if (now->serial == seen->serial)
		return now->widening > seen->widening ||
		       (seen->sum != seen->bytes && !seen->is_repeated);
	return seen->stacks <= MANY_STACKS || is_over || seen->was_over || has_risen;
}

static void put_day(struct peaks_reading *reading, const struct shared_peaks *peaks, size_t day,
		    int64_t origin_ms, struct buf *records)
{
	const struct shared_day *now = &peaks->days[day];
	struct day_seen never = {0}, *seen = reading->seen ? &reading->seen->days[day] : &never;
	struct peak peak = peak_of(&now->height, origin_ms);
	bool is_over = now->serial < peaks->days[!day].serial;

	if (now->serial <= 0)
		return;
	/* A peak keeps its time, even if the clock has been set since it was first sent. */
	if (now->serial == seen->serial)
		peak.time_ms = seen->time_ms;
	if (!is_over)
		reading->highest = peak;
	if (wants_stacks(reading, seen, now, is_over)) {
		wire_put_peak(records, PEAK_OF_THE_DAY, 0, &peak);
		reading->days[day].serial = now->serial;
		reading->days[day].time_ms = peak.time_ms;
		reading->days[day].widening = now->widening;
		*seen = (struct day_seen){now->serial, peak.time_ms, peak.bytes,
					  .widening = now->widening,
					  .is_repeated = now->serial == seen->serial};
	}
	seen->was_over |= is_over;
}

static void put_periods(struct peaks_reading *reading, const struct shared_peaks *peaks,
			int64_t origin_ms, struct buf *records)
{
	struct shared_height sent =
		reading->seen ? reading->seen->period : (struct shared_height){0};

	for (size_t i = 0; i < SHARED_PEAK_PERIODS; i++) {
		const struct shared_height *height = &peaks->periods[i];
		struct peak peak = peak_of(height, origin_ms);

		if (!height->age_ms || height->age_ms < sent.age_ms)
			continue;
		reading->changed_ms = MAX(reading->changed_ms, peak.time_ms);
		if (height->age_ms > sent.age_ms || height->bytes != sent.bytes)
			wire_put_peak(records, PEAK_HEIGHT, 0, &peak);
		if (reading->seen && height->age_ms >= reading->seen->period.age_ms)
			reading->seen->period = *height;
	}
}

static bool are_plausible(const struct shared_peaks *peaks)
{
	for (size_t i = 0; i < SHARED_PEAK_PERIODS; i++)
		if (!is_plausible(&peaks->periods[i]))
			return false;
	for (const struct shared_day *day = peaks->days; day < peaks->days + SHARED_PEAK_DAYS;
	     day++)
		if (!is_plausible(&day->height) ||
		    !(day->widening >= 0 && day->widening <= MAX_WIDENING))
			return false;
	return true;
}

bool peaks_read_entry(struct peaks_reading *reading, struct slice content, int64_t origin_ms,
		      struct buf *records)
{
	int64_t today = reading->time_ms / DAY_MS;
	struct shared_peaks peaks;

	if (content.size < sizeof peaks)
		return false;
	memcpy(&peaks, content.data, sizeof peaks);
	if (!are_plausible(&peaks))
		return false;
	/* The process's own date gives each reading the same times, unless the clock was set. */
	if (peaks.started_wall_ms > origin_ms - SECOND_MS &&
	    peaks.started_wall_ms < origin_ms + SECOND_MS)
		origin_ms = peaks.started_wall_ms;
	put_periods(reading, &peaks, origin_ms, records);
	for (size_t day = 0; day < SHARED_PEAK_DAYS; day++)
		put_day(reading, &peaks, day, origin_ms, records);
	reading->is_quiet_day = reading->highest.bytes && reading->changed_ms / DAY_MS < today &&
				(!reading->seen || reading->seen->time_ms / DAY_MS < today);
	if (reading->is_quiet_day)
		wire_put_peak(records, PEAK_OF_THE_DAY, 0,
			      &(struct peak){.time_ms = reading->time_ms});
	return true;
}

size_t peaks_read_context(struct peaks_reading *reading, uint64_t stack, const struct tally *live,
			  const void *shared_levels, struct buf *records)
{
	struct shared_levels levels;
	size_t count = 0;

	memcpy(&levels, shared_levels, sizeof levels);
	tally_add(&reading->live, live);
	if (reading->is_quiet_day && live->bytes) {
		wire_put_peak(records, PEAK_STACK, stack,
			      &(struct peak){reading->time_ms, live->bytes, live->bytes_variance});
		count++;
	}
	for (size_t day = 0; day < SHARED_PEAK_DAYS; day++) {
		/* A context that has not changed since the peak still holds what it held then. */
		struct shared_level level =
			levels.serial < reading->days[day].serial
				? (struct shared_level){live->bytes, live->bytes_variance}
				: levels.days[day];

		if (!reading->days[day].serial || level.bytes <= 0)
			continue;
		wire_put_peak(records, PEAK_STACK, stack,
			      &(struct peak){reading->days[day].time_ms, level.bytes,
					     level.variance * reading->days[day].widening});
		count++;
		if (reading->seen) {
			struct day_seen *seen = &reading->seen->days[day];

			seen->stacks++;
			seen->sum = saturating_add(seen->sum, level.bytes);
		}
	}
	return count;
}

void peaks_read_end(struct peaks_reading *reading, struct buf *records)
{
	/* The contexts were read one after the other, so their sum can exceed any true total. */
	int64_t bytes = MIN(reading->live.bytes, reading->highest.bytes);

	if (reading->changed_ms / SECOND_MS < reading->time_ms / SECOND_MS)
		wire_put_peak(
			records, PEAK_HEIGHT, 0,
			&(struct peak){reading->time_ms, bytes, reading->live.bytes_variance});
	if (reading->seen)
		reading->seen->time_ms = reading->time_ms;
}

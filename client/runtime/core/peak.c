#include "client/runtime/core/peak.h"

#include "client/runtime/core/settings.h"
#include "client/runtime/core/shared.h"
#include "proto/base/clock.h"

#define MAX_SHARES 128
/* Together, the threads may rise unseen by this part of the total, or LEAST_SLACK_BYTES each. */
#define SLACK_PART 512
#define LEAST_SLACK_BYTES 4096
/* A thread may allocate this much of what it has freed again, without a look at the total. */
#define CREDIT_BYTES ((int64_t)1 << 20)
#define TWICE_LN_2 1.386
/* Noise can lift a total to the day's high from this many standard errors below it. */
#define REACH 6

#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)
#define STORE(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELAXED)

/*
 * What one thread has not yet added to the total, so that threads seldom write to a common cache
 * line. A share outlives its thread, and the next thread with the same stack continues it.
 */
struct peak_share {
	CACHE_LINE_ALIGNED const struct thread_state *owner;
	int64_t bytes, most; /* it is added once it is above `most`, or below -CREDIT_BYTES */
	int64_t until_ms;    /* and at this age; another thread sets it to 0 to end the credit */
};

/* Of the samples that stand for several blocks. */
struct noise {
	double variance;
	int64_t live_samples, day_samples;
};

static struct WIPED_ON_FORK {
	/* Every change reads this line, and only a new peak writes it. */
	_Atomic int64_t serial, day_serials[SHARED_PEAK_DAYS];
	struct shared_peaks *shared;

	CACHE_LINE_ALIGNED struct lock lock;
	int64_t total;		       /* without the shares */
	struct noise noise, day_noise; /* now, and at the day's high */
	int64_t period_end_ms, day_end_ms, period_high, day_high;
	size_t periods, days, share_count;
	struct peak_share shares[MAX_SHARES];
} peak;

void peak_init(void)
{
	runtime_wipe_on_fork(&peak, sizeof peak);
}

bool peak_add_entry(void)
{
	struct shared_peaks *shared;

	if (peak.shared)
		return true;
	if (!(shared = shared_begin_entry(SHARED_PEAKS, sizeof *shared, false)))
		return false;
	shared->started_wall_ms = this_process.started_wall_ms;
	shared_end_entry();
	peak.shared = shared;
	return true;
}

static NOINLINE void save_level(struct context *context)
{
	const struct tally *live = &context->shared->copies[context->newer_copy].live;
	struct shared_levels *levels = (void *)(context->shared->frames + context->depth);
	int64_t serial = peak.serial;

	for (size_t day = 0; day < SHARED_PEAK_DAYS; day++)
		if (peak.day_serials[day] > context->peak_serial)
			levels->days[day] =
				(struct shared_level){live->bytes, live->bytes_variance};
	__atomic_store_n(&levels->serial, serial, __ATOMIC_RELEASE);
	context->peak_serial = serial;
}

static ALWAYS_INLINE void save_level_if_due(struct context *context)
{
	if (UNLIKELY(context->peak_serial != peak.serial))
		save_level(context);
}

/*
 * The highest of n noisy estimates exceeds the truth by at most sqrt(2 ln n) standard errors on
 * average. A new estimate arises about each time that the live samples have all been replaced.
 */
static double widening(const struct noise *noise)
{
	uint64_t estimates =
		noise->live_samples > 0 ? (uint64_t)(noise->day_samples / noise->live_samples) : 0;

	return 1 + TWICE_LN_2 * (63 - __builtin_clzll(estimates | 1));
}

/* The order of these stores never pairs an earlier period's height with a later age. */
static void publish(struct shared_height *height, int64_t bytes, int64_t now_ms, bool is_first)
{
	if (is_first)
		height->bytes = 0;
	__atomic_store_n(&height->age_ms, now_ms + 1, __ATOMIC_RELEASE);
	height->variance = peak.noise.variance * widening(&peak.noise);
	__atomic_store_n(&height->bytes, MAX(bytes, 0), __ATOMIC_RELEASE);
}

static void note_period_high(struct shared_peaks *shared, int64_t bytes, int64_t now_ms,
			     bool is_first)
{
	peak.period_high = bytes;
	publish(&shared->periods[peak.periods % SHARED_PEAK_PERIODS], bytes, now_ms, is_first);
}

static void note_day_high(struct shared_peaks *shared, int64_t bytes, int64_t now_ms, bool is_first)
{
	size_t day = peak.days % SHARED_PEAK_DAYS;
	int64_t serial = peak.serial + 1;

	peak.day_high = bytes;
	peak.day_noise = peak.noise;
	publish(&shared->days[day].height, bytes, now_ms, is_first);
	shared->days[day].widening = widening(&peak.noise);
	__atomic_store_n(&shared->days[day].serial, serial, __ATOMIC_RELEASE);
	atomic_store_explicit(&peak.day_serials[day], serial, memory_order_release);
	atomic_store_explicit(&peak.serial, serial, memory_order_release);
}

/* Periods and days end where the daemon's windows do: at multiples of their length in Unix time. */
static int64_t end_of(int64_t span_ms, int64_t now_ms)
{
	return now_ms + span_ms - (this_process.started_wall_ms + now_ms) % span_ms;
}

/*
 * The total with all shares. The caller is about to rise into the room that other threads have
 * freed, so their next allocations must look at the total again.
 */
static int64_t gather_shares(void)
{
	int64_t bytes = peak.total;

	for (struct peak_share *share = peak.shares; share < peak.shares + peak.share_count;
	     share++) {
		int64_t own = LOAD(share->bytes);

		bytes += own;
		if (own < -LEAST_SLACK_BYTES && LOAD(share->until_ms))
			STORE(share->until_ms, 0);
	}
	return bytes;
}

/* A new period or day starts at the height that the process has carried into it. */
static void begin_period(struct shared_peaks *shared, int64_t now_ms)
{
	bool is_read_often = settings.interval_ms <= SHARED_PEAK_PERIODS / 2 * SECOND_MS;
	int64_t bytes = gather_shares();

	if (now_ms >= peak.day_end_ms) {
		peak.days++;
		peak.day_end_ms = end_of(DAY_MS, now_ms);
		peak.noise.day_samples = peak.noise.live_samples;
		note_day_high(shared, bytes, now_ms, true);
	}
	peak.periods++;
	peak.period_end_ms = end_of(is_read_often ? SECOND_MS : MINUTE_MS, now_ms);
	note_period_high(shared, bytes, now_ms, true);
}

/* An estimate that comes after the day's high and could have beaten it adds to the bias too. */
static void count_rival(struct shared_peaks *shared)
{
	struct shared_day *day = &shared->days[peak.days % SHARED_PEAK_DAYS];
	double distance = (double)(peak.day_high - peak.total), factor;

	if (distance * distance > REACH * REACH * peak.day_noise.variance)
		return;
	peak.day_noise.day_samples++;
	day->widening = factor = widening(&peak.day_noise);
	day->height.variance = peak.day_noise.variance * factor;
}

static void count_noise(struct shared_peaks *shared, int sign, size_t size, uint32_t weight)
{
	struct noise *noise = &peak.noise;
	struct tally one = {0};

	tally_add_block(&one, (int64_t)size, weight);
	noise->live_samples += sign;
	noise->variance =
		noise->live_samples > 0 ? MAX(noise->variance + sign * one.bytes_variance, 0) : 0;
	if (sign > 0) {
		noise->day_samples++;
		count_rival(shared);
	}
}

/* NULL if all are taken. The thread's pointer may be that of the parent of a fork. */
static struct peak_share *own_share(void)
{
	struct peak_share *share = this_thread.peak_share;

	if (share && share->owner == &this_thread)
		return share;
	for (share = peak.shares; share < peak.shares + peak.share_count; share++)
		if (share->owner == &this_thread)
			return this_thread.peak_share = share;
	if (peak.share_count == MAX_SHARES)
		return NULL;
	peak.share_count++;
	share->owner = &this_thread;
	return this_thread.peak_share = share;
}

/* A thread that is alone stops at the period's high, so that its peaks are exact. */
static void renew(struct peak_share *share)
{
	int64_t slack = MAX(peak.total / SLACK_PART / (int64_t)peak.share_count, LEAST_SLACK_BYTES);

	share->most = peak.share_count > 1 ? slack : MIN(slack, peak.period_high - peak.total);
	STORE(share->until_ms, peak.period_end_ms);
}

static void look_for_high(struct shared_peaks *shared, int64_t now_ms)
{
	int64_t bytes = peak.total > peak.period_high ? gather_shares() : peak.total;

	if (bytes > peak.period_high)
		note_period_high(shared, bytes, now_ms, false);
	if (bytes > peak.day_high)
		note_day_high(shared, bytes, now_ms, false);
}

static NOINLINE void add_to_total(struct context *context, int sign, size_t size, uint32_t weight,
				  int64_t now_ms)
{
	struct shared_peaks *shared = peak.shared;
	struct peak_share *share;

	/* A child that a signal handler forked may get here with its parent's context. */
	if (!shared)
		return;
	lock_take(&peak.lock);
	/* Samples are so rare that they need no share. */
	share = settings.hello.schema.sample_bytes ? NULL : own_share();
	if (share) {
		peak.total += share->bytes;
		STORE(share->bytes, 0);
	}
	if (now_ms >= peak.period_end_ms)
		begin_period(shared, now_ms);
	else if (sign < 0)
		look_for_high(shared, now_ms);
	save_level_if_due(context);
	peak.total += sign * (int64_t)(size * weight);
	if (weight > 1)
		count_noise(shared, sign, size, weight);
	if (sign > 0)
		look_for_high(shared, now_ms);
	if (share)
		renew(share);
	lock_release(&peak.lock);
}

void peak_count(struct context *context, int sign, size_t size, uint32_t weight, int64_t now_ms)
{
	struct peak_share *share = this_thread.peak_share;

	if (LIKELY(share && share->owner == &this_thread)) {
		int64_t bytes = share->bytes + sign * (int64_t)size;

		if (LIKELY((sign > 0 ? bytes <= share->most : bytes >= -CREDIT_BYTES) &&
			   now_ms < LOAD(share->until_ms))) {
			STORE(share->bytes, bytes);
			save_level_if_due(context);
			return;
		}
	}
	add_to_total(context, sign, size, weight, now_ms);
}

#include "daemon/ingest/residency_watch.h"

#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

#include "daemon/core/counters.h"
#include "daemon/ingest/liveness.h"
#include "proto/base/clock.h"
#include "proto/base/text.h"

/* A change by less than this part is no reason for a report. */
#define NOISE_PART 100
/* While RSS stays the same, the daemon reads the parts of one process in this time. */
#define STATUS_EVERY_MS 60
/* The readings of idle processes' PSS take at most one part in this many of a core. */
#define ROLLUP_REST_FACTOR 1000
/*
 * To find PSS the kernel walks the page tables, for about 8 ms a GiB, and meanwhile the process
 * cannot map or unmap memory. So a process that is larger than this has no PSS.
 */
#define ROLLUP_MOST_BYTES ((int64_t)2 << 30)

void residency_watch_init(struct residency_watch *watch, int rollup_fd)
{
	*watch = (struct residency_watch){.rollup_fd = rollup_fd,
					  .now = residency_of(UNKNOWN),
					  .at_rollup = residency_of(UNKNOWN)};
}

/* Any other file could block, or could be changed by reading it. */
static bool is_rollup(int fd)
{
	char path[32], target[256] = "";
	struct statfs system;

	snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
	return readlink(path, target, sizeof target - 1) > 0 &&
	       strcmp(text_basename(target), "smaps_rollup") == 0 && fstatfs(fd, &system) == 0 &&
	       system.f_type == PROC_SUPER_MAGIC;
}

static int64_t thread_cpu_us(void)
{
	struct timespec time = {0};

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * SECOND_MS * 1000 + time.tv_nsec / 1000;
}

static bool is_rollup_due(struct residency_watch *watch, int64_t statm_bytes, int64_t now_ms)
{
	int64_t rest_us = watch->rollup_cost_us * ROLLUP_REST_FACTOR * counters.tables;

	/* After a change by a tenth, the last PSS says little. An idle process never gets here. */
	if (llabs(statm_bytes - watch->at_rollup.resident_bytes) > statm_bytes / 10)
		rest_us /= 10;
	/* At the first look a process has only just started, and may well end at once. */
	if (watch->rollup_fd < 0 || !watch->status_ms)
		return false;
	if (!watch->is_rollup_checked)
		watch->is_rollup_valid = is_rollup(watch->rollup_fd);
	watch->is_rollup_checked = true;
	return watch->is_rollup_valid && now_ms - watch->rollup_ms >= rest_us / 1000;
}

static void read_rollup(struct residency_watch *watch, int64_t now_ms)
{
	int64_t started_us = thread_cpu_us();
	char text[2048];
	ssize_t size = watch->now.resident_bytes <= ROLLUP_MOST_BYTES
			       ? pread(watch->rollup_fd, text, sizeof text - 1, 0)
			       : 0;

	text[MAX(size, 0)] = '\0';
	watch->at_rollup = watch->now;
	residency_add_rollup(&watch->at_rollup, text);
	watch->rollup_ms = now_ms;
	watch->rollup_cost_us = thread_cpu_us() - started_us;
}

/* Anonymous pages that have come or gone since were the process's own. */
static int64_t shifted(int64_t pss, int64_t then, int64_t now)
{
	return (pss | then | now) < 0 ? UNKNOWN : MIN(MAX(pss + now - then, 0), now);
}

/* Pages of files and of shared memory are taken to be shared as widely as they were. */
static int64_t scaled(int64_t pss, int64_t then, int64_t now)
{
	if ((pss | then | now) < 0)
		return UNKNOWN;
	return then ? (int64_t)((__int128)MIN(pss, then) * now / then) : now;
}

static void follow_rollup(struct residency *now, const struct residency *then)
{
	now->pss_anonymous_bytes =
		shifted(then->pss_anonymous_bytes, then->anonymous_bytes, now->anonymous_bytes);
	now->pss_swap_bytes = shifted(then->pss_swap_bytes, then->swap_bytes, now->swap_bytes);
	now->pss_file_bytes = scaled(then->pss_file_bytes, then->file_bytes, now->file_bytes);
	now->pss_shared_bytes =
		scaled(then->pss_shared_bytes, then->shared_bytes, now->shared_bytes);
}

bool residency_watch_measure(struct residency_watch *watch, int64_t pid, int64_t now_ms)
{
	int64_t statm_bytes = pid > 0 ? liveness_resident_bytes(pid) : UNKNOWN;
	struct residency measured;
	bool wants_rollup;

	if (statm_bytes == UNKNOWN)
		return false;
	wants_rollup = is_rollup_due(watch, statm_bytes, now_ms);
	if (statm_bytes == watch->statm_bytes && !wants_rollup &&
	    now_ms - watch->status_ms < STATUS_EVERY_MS * counters.tables)
		return true;
	measured = liveness_residency(pid);
	/* A process with hundreds of groups has its figures beyond what was read. */
	if (measured.resident_bytes == UNKNOWN)
		measured.resident_bytes = statm_bytes;
	watch->now = measured;
	watch->statm_bytes = statm_bytes;
	watch->status_ms = now_ms;
	if (wants_rollup)
		read_rollup(watch, now_ms);
	follow_rollup(&watch->now, &watch->at_rollup);
	return true;
}

static bool differs(int64_t now, int64_t reported)
{
	return now != UNKNOWN && llabs(now - reported) > now / NOISE_PART;
}

bool residency_watch_has_news(const struct residency_watch *watch)
{
	return differs(watch->now.resident_bytes, watch->reported_bytes) ||
	       differs(residency_pss_bytes(&watch->now), watch->reported_pss_bytes);
}

struct residency residency_watch_report(struct residency_watch *watch)
{
	watch->reported_bytes = watch->now.resident_bytes;
	watch->reported_pss_bytes = residency_pss_bytes(&watch->now);
	return watch->now;
}

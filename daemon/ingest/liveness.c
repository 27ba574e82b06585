#include "daemon/ingest/liveness.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "proto/transport/mapping.h"

/* For a process in a pid namespace that the daemon cannot see into. */
#define PRESUMED_GONE_MS (10 * MINUTE_MS)
/* For a process that is known only from its dumps, which may be far apart. */
#define DUMPED_GONE_MS HOUR_MS

/* Fields of /proc/PID/stat, as proc(5) numbers them. */
enum {
	STAT_STATE = 3,
	STAT_THREADS = 20,
	STAT_START_TICKS = 22,
};

bool liveness_read_file(const char *path, char *out, size_t size)
{
	int fd = mapping_open(path);
	ssize_t got = fd < 0 ? -1 : read(fd, out, size - 1);

	if (fd >= 0)
		close(fd);
	out[MAX(got, 0)] = '\0';
	return got > 0;
}

void liveness_boot_id(char out[BOOT_ID_SIZE])
{
	liveness_read_file("/proc/sys/kernel/random/boot_id", out, BOOT_ID_SIZE);
}

/* UNKNOWN if /proc does not say. A main thread that has left is a zombie while the others run. */
static int64_t read_stat(int64_t pid, bool *dead)
{
	char path[64], text[1024];
	const char *field;
	bool zombie = false;

	snprintf(path, sizeof path, "/proc/%" PRId64 "/stat", pid);
	if (!liveness_read_file(path, text, sizeof text) || !(field = strrchr(text, ')')))
		return UNKNOWN;
	for (int number = STAT_STATE; (field = strchr(field + 1, ' ')); number++) {
		if (number == STAT_STATE)
			zombie = field[1] == 'Z' || field[1] == 'X';
		else if (number == STAT_THREADS)
			*dead = zombie && strtol(field, NULL, 10) <= 1;
		else if (number == STAT_START_TICKS)
			return strtoll(field, NULL, 10);
	}
	return UNKNOWN;
}

int64_t liveness_start_ticks(int64_t pid)
{
	bool dead;

	return pid == UNKNOWN ? UNKNOWN : read_stat(pid, &dead);
}

int64_t liveness_resident_bytes(int64_t pid)
{
	char path[64], text[128];
	const char *field;
	int64_t pages;

	snprintf(path, sizeof path, "/proc/%" PRId64 "/statm", pid);
	if (!liveness_read_file(path, text, sizeof text) || !(field = strchr(text, ' ')))
		return UNKNOWN;
	/* A main thread that has left shows no memory, although the other threads run on. */
	pages = strtoll(field, NULL, 10);
	return pages > 0 ? pages * getpagesize() : UNKNOWN;
}

struct residency liveness_residency(int64_t pid)
{
	struct residency residency;
	char path[64], text[4096];

	snprintf(path, sizeof path, "/proc/%" PRId64 "/status", pid);
	liveness_read_file(path, text, sizeof text);
	residency = residency_from_status(text);
	snprintf(path, sizeof path, "/proc/%" PRId64 "/cmdline", pid);
	liveness_read_file(path, text, (size_t)2 * RESIDENCY_TITLE_SIZE);
	residency_add_title(&residency, text);
	return residency;
}

bool liveness_is_gone(const struct process_item *process, const char *boot_id, int64_t now_ms)
{
	bool dead = false;
	int64_t start_ticks;

	if (series_dump_traits(&process->series->info))
		return now_ms - process->seen_ms > DUMPED_GONE_MS;
	if (strcmp(process->boot_id, boot_id) != 0)
		return true;
	if (process->info.pid == UNKNOWN)
		return !process->connections && now_ms - process->seen_ms > PRESUMED_GONE_MS;
	if (kill((pid_t)process->info.pid, 0) < 0 && errno == ESRCH)
		return true;
	if (process->connections)
		return false;
	start_ticks = read_stat(process->info.pid, &dead);
	return dead || (start_ticks != UNKNOWN && start_ticks != process->start_ticks);
}

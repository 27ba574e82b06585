#include "daemon/ingest/table_watch.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "daemon/core/counters.h"
#include "daemon/core/log.h"
#include "proto/base/clock.h"

/* A process whose receipt has run out offers its table again. */
#define LEASE_MS MINUTE_MS
/* A table takes at most a fifth of its reader's time. */
#define REST_FACTOR 4

static bool read_at(void *fd, int64_t offset, void *out, size_t size)
{
	return pread(*(int *)fd, out, size, offset) == (ssize_t)size;
}

static struct shared_source source_of(int *fd)
{
	return (struct shared_source){read_at, fd};
}

const char *table_watch_greeting(int fd, struct buf *hello)
{
	const int wanted = F_SEAL_SHRINK | F_SEAL_GROW;
	int seals = fcntl(fd, F_GET_SEALS);
	struct shared_header header;
	struct statfs system;
	const char *wrong;

	/* Reading any other kind of file could wait for a disk, a network or a FUSE server. */
	if (seals < 0 || (seals & (wanted | F_SEAL_SEAL)) != wanted || fstatfs(fd, &system) < 0 ||
	    system.f_type != TMPFS_MAGIC || (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDWR)
		return "a shared table must be a memfd whose size is sealed, open for writing";
	if ((wrong = shared_read_header(source_of(&fd), &header)))
		return wrong;
	return shared_read_hello(source_of(&fd), &header, hello);
}

/* The kernel refuses this seal while the process has the table mapped: until its death or exec. */
static bool is_unmapped(const struct table_watch *watch)
{
	return fcntl(watch->fd, F_ADD_SEALS, F_SEAL_WRITE) == 0;
}

/* It fails only once the process is gone, when nobody would read it. */
static bool write_receipt(const struct table_watch *watch)
{
	return pwrite(watch->fd, &watch->receipt, sizeof watch->receipt,
		      offsetof(struct shared_header, receipt)) > 0;
}

static void renew_receipt(struct table_watch *watch)
{
	int64_t now_ms = wall_ms(), left_ms = watch->receipt.held_until_ms - now_ms;

	if (left_ms > LEASE_MS / 2 && left_ms <= LEASE_MS)
		return;
	watch->receipt.held_until_ms = now_ms + LEASE_MS;
	watch->receipt.is_kept = watch->is_kept;
	write_receipt(watch);
}

static enum table_fate give_up(const struct table_watch *watch, const char *why)
{
	counters.bad_messages++;
	log_limited("dropping the shared table of pid %d, uid %u: %s", watch->peer.pid,
		    watch->peer.uid, why);
	return TABLE_IS_UNREADABLE;
}

static enum wire_ending ending_of(const struct shared_header *header, bool is_gone)
{
	if (is_gone)
		return header->ending == WIRE_RUNNING ? WIRE_GONE
						      : (enum wire_ending)header->ending;
	return header->flags & SHARED_UNSURE ? WIRE_RUNNING : (enum wire_ending)header->ending;
}

/* A process that was killed is taken to have ended when it was last known to be alive. */
static void set_time(const struct table_watch *watch, struct shared_reading *reading,
		     int64_t now_ms)
{
	const struct shared_header *header = &reading->header;
	enum wire_ending ending = reading->status.ending;
	int64_t age_now_ms = MAX(now_ms - watch->origin_ms, header->changed_ms);

	if (ending == WIRE_GOODBYE || ending == WIRE_EXEC) {
		reading->age_ms = header->ended_age_ms;
		reading->time_ms = header->ended_wall_ms;
	} else {
		reading->age_ms = MAX(watch->alive_ms - watch->origin_ms, header->changed_ms);
		reading->time_ms = MAX(wall_ms() - (age_now_ms - reading->age_ms), 0);
	}
}

static enum table_fate read_table(struct table_watch *watch, const struct table_visit *visit,
				  enum wire_ending ending, bool repeats_live)
{
	struct shared_reading reading = {source_of(&watch->fd),
					 watch->header,
					 watch->schema,
					 .status.ending = ending,
					 .status.residency =
						 residency_watch_report(&watch->residency),
					 .seen = &watch->seen,
					 .peaks.seen = &watch->peaks_seen,
					 .repeats_live = repeats_live};
	int64_t started_ms = monotonic_ms(), spent_ms = 0;
	enum table_fate fate = TABLE_STAYS;
	struct buf messages = {0};
	uint64_t commit = 0;

	set_time(watch, &reading, visit->now_ms);
	while (fate == TABLE_STAYS && !reading.is_done) {
		const char *wrong;

		buf_truncate(&messages, 0);
		wrong = shared_read_some(&reading, &messages);
		spent_ms += monotonic_ms() - started_ms;
		if (wrong)
			fate = give_up(watch, wrong);
		else if (!visit->deliver(watch, &messages, reading.is_done, &commit))
			fate = TABLE_IS_UNREADABLE;
		started_ms = monotonic_ms();
	}
	counters.table_readings++;
	watch->due_ms = MAX(watch->due_ms, started_ms + REST_FACTOR * spent_ms);
	watch->may_have_changed |= reading.met_a_change;
	watch->live_contexts = reading.live_contexts;
	watch->is_listed = true;
	if (repeats_live)
		watch->repeated_ms = visit->now_ms;
	if (ending != WIRE_RUNNING) {
		watch->commit = commit;
		watch->commit_edition = watch->header.edition;
	}
	if (watch->receipt.read_edition != watch->header.edition) {
		watch->receipt.read_edition = watch->header.edition;
		write_receipt(watch);
	}
	shared_reading_free(&reading);
	buf_free(&messages);
	return fate;
}

/* Returns whether it has changed enough to be worth a report. */
static bool update_resident(struct table_watch *watch, enum wire_ending ending, int64_t now_ms)
{
	struct residency *now = &watch->residency.now;

	if (ending != WIRE_RUNNING ||
	    !residency_watch_measure(&watch->residency, watch->peer.pid, now_ms)) {
		/*
		 * The process measures it too: when it ends, and for a daemon that cannot see it.
		 */
		struct residency own = shared_residency(&watch->header);
		int64_t peak_bytes = MAX(own.peak_resident_bytes, now->peak_resident_bytes);

		if (own.resident_bytes != UNKNOWN && (ending != WIRE_GONE || !watch->is_listed))
			*now = own;
		now->peak_resident_bytes = peak_bytes;
	}
	return residency_watch_has_news(&watch->residency);
}

static bool is_young_and_empty(const struct table_watch *watch, enum wire_ending ending)
{
	const struct shared_header *header = &watch->header;
	int64_t age_ms = ending == WIRE_GOODBYE || ending == WIRE_EXEC
				 ? header->ended_age_ms
				 : watch->alive_ms - watch->origin_ms;

	return !watch->is_listed && header->flags & SHARED_FORKED && !header->changed_ms &&
	       !header->gaps && !header->dropped && age_ms < SHARED_YOUNG_CHILD_MS;
}

/* Even a table that never changes is read once in each minute, for the height of that window. */
static bool lacks_height(const struct table_watch *watch)
{
	return watch->header.flags & SHARED_KEEPS_PEAKS &&
	       watch->peaks_seen.time_ms / MINUTE_MS != wall_ms() / MINUTE_MS;
}

static enum table_fate look(struct table_watch *watch, const struct table_visit *visit,
			    bool is_gone)
{
	const struct shared_header before = watch->header, *header = &watch->header;
	const char *wrong = shared_read_header(source_of(&watch->fd), &watch->header);
	bool has_changed, repeats_live;
	enum wire_ending ending;

	if (wrong)
		return give_up(watch, wrong);
	if (header->flags & SHARED_MOVED)
		return TABLE_IS_DONE;
	if (!watch->has_begun) {
		watch->origin_ms = visit->now_ms - header->shared_age_ms -
				   MAX(wall_ms() - header->shared_wall_ms, 0);
		watch->alive_ms =
			is_gone ? watch->origin_ms + header->shared_age_ms : visit->now_ms;
		watch->has_begun = true;
	}
	/* Tables with one interval fall due together, which saves wake-ups and commits. */
	watch->due_ms = (visit->now_ms / header->interval_ms + 1) * header->interval_ms;
	ending = ending_of(header, is_gone);
	watch->has_ended = is_gone || ending == WIRE_GOODBYE;
	if (is_young_and_empty(watch, ending))
		return TABLE_STAYS;
	/* An exec stands until the process takes it back. */
	if (ending == WIRE_EXEC && watch->commit_edition == header->edition && watch->is_listed &&
	    header->changed_ms == before.changed_ms && !is_gone)
		return TABLE_STAYS;
	has_changed = header->changed_ms != before.changed_ms ||
		      header->edition != before.edition || header->gaps != before.gaps ||
		      header->dropped != before.dropped;
	repeats_live = ending != WIRE_RUNNING || !watch->is_listed ||
		       visit->now_ms - watch->repeated_ms >= visit->repeat_after_ms;
	/* Calls that are no samples change the allocator statistics, and leave no mark. */
	if (!update_resident(watch, ending, visit->now_ms) && !has_changed &&
	    !watch->may_have_changed && !repeats_live && !lacks_height(watch) &&
	    !(header->flags & SHARED_KNOWS_CALLS && watch->schema.sample_bytes))
		return TABLE_STAYS;
	/* A second change in the same millisecond leaves no mark either. */
	watch->may_have_changed = has_changed;
	return read_table(watch, visit, ending, repeats_live);
}

enum table_fate table_watch_visit(struct table_watch *watch, const struct table_visit *visit)
{
	bool is_due = watch->is_announced || visit->reads_all || visit->now_ms >= watch->due_ms;
	enum table_fate fate = TABLE_STAYS;

	if (!watch->has_ended && (is_due || visit->checks_end)) {
		bool is_gone = is_unmapped(watch);

		watch->is_announced = false;
		if (!is_gone) {
			watch->alive_ms = visit->now_ms;
			renew_receipt(watch);
		}
		if (is_due || is_gone)
			fate = look(watch, visit, is_gone);
	}
	if (fate != TABLE_STAYS || watch->commit > visit->commits_done)
		return fate;
	if (watch->commit) {
		watch->commit = 0;
		watch->receipt.stored_edition = watch->commit_edition;
		write_receipt(watch);
	}
	return watch->has_ended ? TABLE_IS_DONE : TABLE_STAYS;
}

void table_watch_close(struct table_watch *watch)
{
	if (!watch->has_ended) {
		watch->receipt.held_until_ms = 0;
		write_receipt(watch);
	}
	close(watch->fd);
	buf_free(&watch->seen);
}

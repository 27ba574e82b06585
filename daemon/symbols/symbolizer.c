#include "daemon/symbols/symbolizer.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/core/counters.h"
#include "daemon/core/log.h"
#include "daemon/symbols/lookup.h"
#include "proto/base/clock.h"
#include "proto/base/text.h"

#define MAX_OFFERS 2048
#define MAX_OFFERS_OF_ONE_USER 1024
#define RETRY_MS SECOND_MS

struct offer {
	struct file_name key;
	char *origin;
	int fd;
};

struct arrival {
	const struct file_name *name;
	const char *origin;
};

struct symbolizer {
	const struct daemon *daemon;
	struct db db;
	pthread_t thread;
	/* Held for a lookup, whose answer would otherwise hide a file that arrived meanwhile. */
	pthread_mutex_t working;
	_Atomic bool interrupted;
	int64_t last_uid; /* whose module was looked up last */

	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct table offers;
	bool woken, busy, stopping;
};

static void mark_pending(struct db *db, uint64_t epoch UNUSED, void *argument)
{
	const struct arrival *arrival = argument;
	const struct file_name *name = arrival->name;
	char build_id[BUILD_ID_TEXT_SIZE];

	text_hex(build_id, name->build_id.bytes, name->build_id.size);
	db_run(db,
	       "UPDATE locations SET pending = 1 WHERE module IN"
	       " (SELECT id FROM modules WHERE build_id = ?1 AND (?2 IS NULL OR uid = ?2))",
	       "tu", build_id, name->owner);
	if (arrival->origin && arrival->origin[0])
		db_run(db,
		       "UPDATE modules SET name = ?3, path = ?4"
		       " WHERE build_id = ?1 AND (?2 IS NULL OR uid = ?2) AND path = ''",
		       "tutt", build_id, name->owner, text_basename(arrival->origin),
		       arrival->origin);
}

int symbolizer_adopt(struct symbolizer *symbolizer, const struct file_name *name, const char *path,
		     const char *origin, struct problem *problem)
{
	const struct daemon *daemon = symbolizer->daemon;
	int rc;

	pthread_mutex_lock(&symbolizer->working);
	/* Marked first, so that a crash in between leaves nothing undone. */
	if (writer_call(daemon->writer, mark_pending, &(struct arrival){name, origin}))
		rc = files_keep(daemon->config, name, path, problem);
	else
		rc = problem_set(problem, -EIO,
				 "the database cannot be written; see 'memprofctl status'");
	pthread_mutex_unlock(&symbolizer->working);
	symbolizer_wake(symbolizer);
	return rc;
}

static void take_offer(struct symbolizer *symbolizer, const struct offer *offer)
{
	const struct config *config = symbolizer->daemon->config;
	char path[PATH_MAX], build_id[BUILD_ID_TEXT_SIZE];
	struct problem problem;
	int rc;

	if (files_have(config, &offer->key))
		return;
	files_incoming_path(config, "sent", path);
	if (offer->key.size > config->symbol_quota)
		rc = problem_set(&problem, -EDQUOT, "it is larger than symbol-quota");
	else if ((rc = files_receive(&offer->key, offer->fd, path, &problem)) == 0)
		rc = symbolizer_adopt(symbolizer, &offer->key, path, offer->origin, &problem);
	if (rc == 0)
		return;
	unlink(path);
	counters.files_refused++;
	text_hex(build_id, offer->key.build_id.bytes, offer->key.build_id.size);
	log_limited("not keeping a file of build %s from uid %d: %s", build_id,
		    (int)offer->key.owner, problem.cause);
}

/* Copies the offered files, then resolves one module. Returns as lookup_next_module does. */
static int work(struct symbolizer *symbolizer, struct table *offers)
{
	int rc = 0;

	TABLE_FOREACH (struct offer, offer, offers) {
		take_offer(symbolizer, offer);
		close(offer->fd);
		free(offer->origin);
	}
	table_free(offers);
	pthread_mutex_lock(&symbolizer->working);
	if (!symbolizer->interrupted)
		rc = lookup_next_module(symbolizer->daemon, &symbolizer->db,
					&symbolizer->interrupted, &symbolizer->last_uid);
	pthread_mutex_unlock(&symbolizer->working);
	return rc;
}

static bool wait_for_change(struct symbolizer *symbolizer, int64_t deadline_ms)
{
	struct timespec deadline = timespec_of_ms(deadline_ms);

	return pthread_cond_clockwait(&symbolizer->changed, &symbolizer->lock, CLOCK_MONOTONIC,
				      &deadline) == 0;
}

static void *run(void *argument)
{
	struct symbolizer *symbolizer = argument;
	int rc = 0;

	pthread_mutex_lock(&symbolizer->lock);
	while (!symbolizer->stopping || symbolizer->offers.count) {
		struct table offers = symbolizer->offers;

		if (rc <= 0 && !symbolizer->woken) {
			symbolizer->busy = false;
			pthread_cond_broadcast(&symbolizer->changed);
			rc = !wait_for_change(symbolizer,
					      monotonic_ms() + (rc < 0 ? RETRY_MS : DAY_MS))
				     ? 1
				     : rc;
			continue;
		}
		symbolizer->offers = TABLE_OF(struct offer);
		symbolizer->woken = false;
		pthread_mutex_unlock(&symbolizer->lock);
		rc = work(symbolizer, &offers);
		pthread_mutex_lock(&symbolizer->lock);
	}
	pthread_mutex_unlock(&symbolizer->lock);
	return NULL;
}

static void wake_and_unlock(struct symbolizer *symbolizer)
{
	symbolizer->woken = symbolizer->busy = true;
	pthread_cond_broadcast(&symbolizer->changed);
	pthread_mutex_unlock(&symbolizer->lock);
}

void symbolizer_wake(struct symbolizer *symbolizer)
{
	pthread_mutex_lock(&symbolizer->lock);
	wake_and_unlock(symbolizer);
}

static bool has_room(const struct table *offers, int64_t uid)
{
	size_t own = 0;

	TABLE_FOREACH (struct offer, offer, offers)
		own += offer->key.owner == uid;
	return offers->count < MAX_OFFERS && own < MAX_OFFERS_OF_ONE_USER;
}

void symbolizer_offer(struct symbolizer *symbolizer, int64_t uid, const struct build_id *build_id,
		      const char *origin, int fd)
{
	struct offer *offer = NULL;
	struct file_name name;
	struct statx status;
	bool added = false;

	memset(&name, 0, sizeof name);
	name.owner = uid;
	name.build_id = *build_id;
	pthread_mutex_lock(&symbolizer->lock);
	if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_SIZE, &status) ==
		    0 &&
	    S_ISREG(status.stx_mode) && has_room(&symbolizer->offers, uid)) {
		name.size = saturate(status.stx_size);
		offer = table_insert(&symbolizer->offers, &name, &added);
	}
	counters.files_refused += !offer;
	if (offer && added) {
		offer->origin = strdup(origin);
		offer->fd = fd;
	} else {
		close(fd);
	}
	wake_and_unlock(symbolizer);
}

bool symbolizer_settle(struct symbolizer *symbolizer, int64_t timeout_ms)
{
	int64_t deadline_ms = monotonic_ms() + timeout_ms;
	bool settled;

	pthread_mutex_lock(&symbolizer->lock);
	while (symbolizer->busy && !symbolizer->interrupted &&
	       wait_for_change(symbolizer, deadline_ms))
		;
	settled = !symbolizer->busy;
	pthread_mutex_unlock(&symbolizer->lock);
	return settled;
}

bool symbolizer_is_busy(struct symbolizer *symbolizer)
{
	return !symbolizer_settle(symbolizer, 0);
}

int symbolizer_start(const struct daemon *daemon, struct symbolizer **out, struct problem *problem)
{
	struct symbolizer *symbolizer = calloc(1, sizeof *symbolizer);
	int rc;

	if (!symbolizer)
		return problem_set(problem, -ENOMEM, "out of memory");
	symbolizer->daemon = daemon;
	symbolizer->offers = TABLE_OF(struct offer);
	symbolizer->woken = symbolizer->busy = true;
	pthread_mutex_init(&symbolizer->working, NULL);
	pthread_mutex_init(&symbolizer->lock, NULL);
	pthread_cond_init(&symbolizer->changed, NULL);
	if ((rc = files_prepare(daemon->config, problem)) < 0 ||
	    (rc = db_open(&symbolizer->db, daemon->database_path, false, problem)) < 0)
		goto free_symbolizer;
	if ((rc = -pthread_create(&symbolizer->thread, NULL, run, symbolizer)) == 0) {
		*out = symbolizer;
		return 0;
	}
	problem_describe(problem, "cannot start a thread: %s", strerror(-rc));
	db_close(&symbolizer->db);
free_symbolizer:
	free(symbolizer);
	return rc;
}

void symbolizer_interrupt(struct symbolizer *symbolizer)
{
	symbolizer->interrupted = true;
	symbolizer_wake(symbolizer);
}

void symbolizer_stop(struct symbolizer *symbolizer)
{
	symbolizer->interrupted = true;
	pthread_mutex_lock(&symbolizer->lock);
	symbolizer->stopping = true;
	wake_and_unlock(symbolizer);
	pthread_join(symbolizer->thread, NULL);
	table_free(&symbolizer->offers);
	db_close(&symbolizer->db);
	free(symbolizer);
}

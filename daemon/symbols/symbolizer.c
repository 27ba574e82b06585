#include "daemon/symbols/symbolizer.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/core/counters.h"
#include "daemon/core/log.h"
#include "daemon/core/worker.h"
#include "daemon/store/write/symbols.h"
#include "daemon/store/writer.h"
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
	/*
	 * Held during a lookup. If a file arrived meanwhile, the lookup's answer would clear the
	 * mark that has the module looked up again.
	 */
	pthread_mutex_t working;
	_Atomic bool interrupted;
	int64_t last_uid; /* whose module was looked up last */

	struct worker worker; /* its lock guards the rest */
	struct table offers;
	bool busy;
};

static void mark_pending(struct db *db, void *argument)
{
	const struct arrival *arrival = argument;
	const struct file_name *name = arrival->name;
	char build_id[BUILD_ID_TEXT_SIZE];

	text_hex(build_id, name->build_id.bytes, name->build_id.size);
	if (name->role == FILE_PART)
		symbols_look_up_incomplete(db);
	else
		symbols_look_up_again(db, build_id, MAX(name->owner, UNKNOWN), arrival->origin);
}

int symbolizer_adopt(struct symbolizer *symbolizer, const struct file_name *name, const char *path,
		     const char *origin, struct problem *problem)
{
	const struct daemon *daemon = symbolizer->daemon;
	int rc;

	pthread_mutex_lock(&symbolizer->working);
	/*
	 * Mark the locations before keeping the file, so that a crash cannot leave the file unused.
	 */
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

static void *run(void *argument)
{
	struct symbolizer *symbolizer = argument;
	struct worker *worker = &symbolizer->worker;
	bool is_last;

	do {
		struct table offers;
		int rc;

		worker_lock(worker);
		is_last = worker->stopping;
		offers = symbolizer->offers;
		symbolizer->offers = TABLE_OF(struct offer);
		worker->woken = false;
		worker_unlock(worker);
		if ((rc = work(symbolizer, &offers)) > 0)
			continue;
		worker_lock(worker);
		symbolizer->busy = worker->woken;
		worker_notify(worker);
		worker_unlock(worker);
		worker_sleep(worker, monotonic_ms() + (rc < 0 ? RETRY_MS : DAY_MS));
	} while (!is_last);
	return NULL;
}

static void wake_and_unlock(struct symbolizer *symbolizer)
{
	symbolizer->busy = true;
	worker_wake_and_unlock(&symbolizer->worker);
}

void symbolizer_wake(struct symbolizer *symbolizer)
{
	worker_lock(&symbolizer->worker);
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
	name.role = files_role_of_sent(fd);
	worker_lock(&symbolizer->worker);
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

	worker_lock(&symbolizer->worker);
	while (symbolizer->busy && !symbolizer->interrupted &&
	       worker_wait(&symbolizer->worker, deadline_ms))
		;
	settled = !symbolizer->busy;
	worker_unlock(&symbolizer->worker);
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
	symbolizer->busy = true;
	pthread_mutex_init(&symbolizer->working, NULL);
	worker_init(&symbolizer->worker, "symbolizer");
	if ((rc = files_prepare(daemon->config, problem)) < 0 ||
	    (rc = db_open(&symbolizer->db, daemon->database_path, false, problem)) < 0)
		goto free_symbolizer;
	if ((rc = worker_start(&symbolizer->worker, run, symbolizer, problem)) == 0) {
		*out = symbolizer;
		return 0;
	}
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
	worker_stop(&symbolizer->worker);
	assert(!symbolizer->offers.count);
	table_free(&symbolizer->offers);
	db_close(&symbolizer->db);
	free(symbolizer);
}

#include "daemon/symbols/fetcher.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "daemon/core/counters.h"
#include "daemon/core/log.h"
#include "daemon/core/worker.h"
#include "daemon/store/read/lookups.h"
#include "daemon/store/write/symbols.h"
#include "daemon/store/writer.h"
#include "daemon/symbols/child.h"
#include "daemon/symbols/symbolizer.h"
#include "proto/base/clock.h"
#include "proto/base/hash.h"
#include "proto/base/text.h"
#include "proto/transport/directory_tree.h"
#include "proto/transport/mapping.h"

#define CHECK_EVERY_MS SECOND_MS
/* When to ask again: after servers have answered, and after they could not be reached. */
#define AFTER_ANSWER_MS DAY_MS
#define AFTER_FAILURE_MS (10 * MINUTE_MS)

struct fetcher {
	const struct daemon *daemon;
	struct db db;
	struct buf servers;
	int64_t servers_hash;

	struct worker worker; /* its lock guards the rest */
	int64_t rounds_begun, rounds_ended;
	bool has_fetched;
};

struct request_note {
	const char *build_id;
	int64_t servers_hash, again_ms;
};

void fetcher_put_servers(const struct config *config, struct buf *out)
{
	for (const char *at = config->debuginfod; *at; at++)
		buf_put_byte(out, *at == ',' ? ' ' : (uint8_t)*at);
}

static int describe_failure(int error, struct problem *problem)
{
	const char *cause = error == ELIBACC ? "libdebuginfod.so.1 is not installed"
			    : error == EFBIG ? "it is larger than debuginfod-max-size"
					     : strerror(error);

	return problem_set(problem, -error, "%s", cause);
}

/* The daemon has a store of its own with a quota, so libdebuginfod's cache lasts one download. */
static int download(struct fetcher *fetcher, const char *build_id, const char *target,
		    struct problem *problem)
{
	const struct config *config = fetcher->daemon->config;
	struct buf arguments = {0}, answer = {0};
	struct child_task task = {.job = JOB_FETCH,
				  .build_id = build_id,
				  .arguments = &arguments,
				  .timeout_ms = config->debuginfod_timeout_ms,
				  .timeout_setting = "debuginfod-timeout",
				  .memory = config->symbol_memory,
				  .interrupted = &fetcher->worker.stopping};
	char cache[PATH_MAX];
	int rc;

	files_incoming_path(config, "debuginfod-cache", cache);
	child_add_argument(&arguments, buf_text(&fetcher->servers));
	child_add_argument(&arguments, cache);
	child_add_argument(&arguments, target);
	buf_printf(&arguments, "%" PRId64 "%c", (int64_t)config->debuginfod_max_size, 0);
	/* After a crash, the cache may still be there, and remember a miss. */
	directory_tree_remove(cache);
	rc = child_run(&task, &answer, problem);
	if (rc == 0 && (answer.size != 1 || answer.data[0]))
		rc = describe_failure(answer.size == 1 ? answer.data[0] : EPROTO, problem);
	directory_tree_remove(cache);
	buf_free(&arguments);
	buf_free(&answer);
	return rc;
}

/* dwz's shared file is kept with the module that needs it. */
static int adopt(struct fetcher *fetcher, const struct lacking_module *module, const char *path,
		 struct problem *problem)
{
	struct file_name name = {.owner = OWNER_FETCHED, .role = FILE_FETCHED};
	int fd = mapping_open(path), rc;

	if (fd < 0)
		return problem_set(problem, -EIO, "%s", strerror(errno));
	name.size = lseek(fd, 0, SEEK_END);
	name.build_id = build_id_of_hex(module->build_id);
	rc = files_check(&name, fd, problem);
	close(fd);
	return rc < 0 ? rc
		      : symbolizer_adopt(fetcher->daemon->symbolizer, &name, path, NULL, problem);
}

static void note_request(struct db *db, void *argument)
{
	const struct request_note *note = argument;

	symbols_note_request(db, note->build_id, note->servers_hash, note->again_ms);
}

/* False if the request could not be noted, and so would be repeated at once. */
static bool fetch(struct fetcher *fetcher, const struct lacking_module *module)
{
	struct request_note note = {module->build_id, fetcher->servers_hash,
				    wall_ms() + AFTER_ANSWER_MS};
	struct problem problem;
	char path[PATH_MAX];
	bool is_noted;
	int rc;

	files_incoming_path(fetcher->daemon->config, "debuginfod", path);
	if ((rc = download(fetcher, module->lacks, path, &problem)) == -EINTR)
		return false;
	if (rc < 0 && rc != -ENOENT && rc != -EFBIG)
		note.again_ms = wall_ms() + AFTER_FAILURE_MS;
	/* The note comes first, because a lookup in the new file may find that it lacks another. */
	is_noted = writer_call(fetcher->daemon->writer, note_request, &note);
	if (rc == 0)
		rc = adopt(fetcher, module, path, &problem);
	unlink(path);
	if (rc == 0) {
		counters.debuginfod_downloads++;
		worker_lock(&fetcher->worker);
		fetcher->has_fetched = true;
		worker_unlock(&fetcher->worker);
	} else if (rc == -ENOENT) {
		counters.debuginfod_misses++;
	} else {
		log_limited("cannot get the debug file of %s (%s) from debuginfod: %s",
			    module->name, module->build_id, problem.cause);
		counters.debuginfod_failures++;
	}
	return is_noted;
}

static bool fetch_next(struct fetcher *fetcher)
{
	struct lacking_module module = {0};
	bool goes_on;

	db_begin(&fetcher->db);
	lookups_read_lacking(&fetcher->db, fetcher->servers_hash, wall_ms(), &module);
	goes_on = db_end(&fetcher->db) && module.build_id && fetch(fetcher, &module);
	lookups_free_lacking(&module);
	return goes_on;
}

static void *run(void *argument)
{
	struct fetcher *fetcher = argument;
	struct worker *worker = &fetcher->worker;

	do {
		worker_lock(worker);
		fetcher->rounds_begun++;
		worker_unlock(worker);
		while (!worker->stopping && fetch_next(fetcher))
			;
		worker_lock(worker);
		fetcher->rounds_ended++;
		worker_notify(worker);
		worker_unlock(worker);
	} while (worker_sleep(worker, monotonic_ms() + CHECK_EVERY_MS));
	return NULL;
}

bool fetcher_catch_up(struct fetcher *fetcher)
{
	int64_t begun;
	bool has_fetched;

	if (!fetcher)
		return false;
	worker_lock(&fetcher->worker);
	begun = fetcher->rounds_begun;
	worker_wake_and_unlock(&fetcher->worker);
	worker_lock(&fetcher->worker);
	while (fetcher->rounds_ended <= begun)
		worker_wait(&fetcher->worker, NO_DEADLINE);
	has_fetched = fetcher->has_fetched;
	fetcher->has_fetched = false;
	worker_unlock(&fetcher->worker);
	return has_fetched;
}

int fetcher_start(const struct daemon *daemon, struct fetcher **out, struct problem *problem)
{
	struct fetcher *fetcher;
	int rc;

	if (!daemon->config->debuginfod)
		return 0;
	if (!(fetcher = calloc(1, sizeof *fetcher)))
		return problem_set(problem, -ENOMEM, "out of memory");
	fetcher->daemon = daemon;
	fetcher_put_servers(daemon->config, &fetcher->servers);
	fetcher->servers_hash = (int64_t)hash64(fetcher->servers.data, fetcher->servers.size, 0);
	worker_init(&fetcher->worker, "debuginfod");
	if ((rc = db_open(&fetcher->db, daemon->database_path, false, problem)) < 0)
		goto free_fetcher;
	if ((rc = worker_start(&fetcher->worker, run, fetcher, problem)) == 0) {
		*out = fetcher;
		return 0;
	}
	db_close(&fetcher->db);
free_fetcher:
	buf_free(&fetcher->servers);
	free(fetcher);
	return rc;
}

void fetcher_stop(struct fetcher *fetcher)
{
	if (!fetcher)
		return;
	worker_stop(&fetcher->worker);
	db_close(&fetcher->db);
	buf_free(&fetcher->servers);
	free(fetcher);
}

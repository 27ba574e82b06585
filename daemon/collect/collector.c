#include "daemon/collect/collector.h"

#include <errno.h>
#include <stdlib.h>

#include "daemon/collect/host_request.h"
#include "daemon/core/counters.h"
#include "daemon/store/read/fleet_state.h"
#include "proto/base/clock.h"

#define MAX_WAITING_BYTES ((size_t)128 << 20)
#define GROUP_BYTES ((size_t)96 << 20)
/*
 * Hosts add to the same summed rows, so one commit for many requests is much cheaper than one for
 * each. Under load, the next commit waits for up to this many times the last one's duration.
 */
#define GATHER_FACTOR 12
#define MOST_GATHER_MS (8 * SECOND_MS)
#define ENOUGH_GATHERED_BYTES ((size_t)5 << 20)
#define MOST_WATCH_MS (10 * SECOND_MS)

struct collector {
	const struct daemon *daemon;
	struct db db;
	struct worker worker; /* a request weighs as much as its body has bytes */
	int64_t started_ms, watch_ms, gather_until_ms;
	int64_t last_origin; /* of the last batch */
};

/* Stores the waiting requests in one transaction. Returns their number; 0 if not all had room. */
static size_t store_group(struct collector *collector)
{
	struct forwarded forwarded = {0};
	struct writer_job job = {
		.write = forwarded_write, .argument = &forwarded, .kind = JOB_ADDS_DATA};
	size_t count = 0, bytes = 0;
	struct exchange *exchange;
	struct host_request *request;
	bool committed;

	TAILQ_INIT(&forwarded.requests);
	while (bytes < GROUP_BYTES && (exchange = worker_take(&collector->worker, 0))) {
		if (!(request = host_request_open(exchange))) {
			worker_finish(&collector->worker, &exchange->work);
			continue;
		}
		TAILQ_INSERT_TAIL(&forwarded.requests, request, link);
		bytes += host_request_bytes(request);
		count++;
		if (request->is_batch)
			collector->last_origin = request->header.origin;
	}
	if (!count)
		return 0;
	writer_submit(collector->daemon->writer, &job);
	committed = writer_wait(collector->daemon->writer, &job);
	if (committed && forwarded.added_locations)
		symbolizer_wake(collector->daemon->symbolizer);
	for (struct host_request *next = TAILQ_FIRST(&forwarded.requests); (request = next);) {
		next = TAILQ_NEXT(request, link);
		worker_finish(&collector->worker, &host_request_close(request, committed)->work);
	}
	return bytes < GROUP_BYTES ? count : 0;
}

/*
 * Marks silent hosts. Time during which this collector was not running does not count as silence.
 */
static void watch_hosts(struct collector *collector)
{
	const struct config *config = collector->daemon->config;
	int64_t timeout_ms = config->host_timeout_ms, now_ms = wall_ms();
	struct silence silence = {now_ms - timeout_ms,
				  now_ms - timeout_ms - config->keep_days_ms - DAY_MS};
	struct db *db = &collector->db;
	bool is_due;

	collector->watch_ms = monotonic_ms() + MIN(timeout_ms / 2 + 1, MOST_WATCH_MS);
	if (monotonic_ms() - collector->started_ms < timeout_ms)
		return;
	db_begin(db);
	is_due = fleet_has_overdue_hosts(db, silence.since_ms, silence.forget_before_ms);
	if (db_end(db) && is_due)
		writer_call(collector->daemon->writer, forwarded_write_silence, &silence);
}

/* Waits until it is time to store requests or to look for silent hosts. False when stopping. */
static bool wait_for_work(struct collector *collector)
{
	struct worker *worker = &collector->worker;

	worker_lock(worker);
	while (!worker->stopping && worker->waiting_weight < ENOUGH_GATHERED_BYTES &&
	       worker_wait(worker, STAILQ_EMPTY(&worker->waiting) ? collector->watch_ms
								  : collector->gather_until_ms))
		;
	worker_unlock(worker);
	return !worker->stopping;
}

static bool has_waiting(struct collector *collector)
{
	bool has;

	worker_lock(&collector->worker);
	has = !STAILQ_EMPTY(&collector->worker.waiting);
	worker_unlock(&collector->worker);
	return has;
}

static void *run(void *argument)
{
	struct collector *collector = argument;

	while (wait_for_work(collector)) {
		int64_t start_ms = monotonic_ms(), end_ms, earlier_origin = collector->last_origin;
		size_t count = store_group(collector);

		end_ms = monotonic_ms();
		/* One host that catches up sends a batch at a time, so waiting would gain nothing.
		 */
		if (count > 1 ||
		    (count && (has_waiting(collector) || collector->last_origin != earlier_origin)))
			collector->gather_until_ms =
				start_ms + MIN(GATHER_FACTOR * (end_ms - start_ms), MOST_GATHER_MS);
		if (end_ms >= collector->watch_ms)
			watch_hosts(collector);
	}
	return NULL;
}

static void refuse(struct exchange *exchange, const char *why)
{
	struct problem problem;

	problem_describe(&problem, "%s", why);
	problem_hint(&problem, "the host keeps its data, and sends it again");
	exchange_fail(exchange, -EBUSY, &problem);
	exchange_send(exchange);
}

void collector_take(struct collector *collector, struct exchange *exchange)
{
	exchange->work.weight = evbuffer_get_length(exchange->body);
	if (worker_give(&collector->worker, &exchange->work, MAX_WAITING_BYTES))
		return;
	counters.requests_refused++;
	refuse(exchange, "128 MiB of batches are waiting already");
}

int collector_start(const struct daemon *daemon, struct collector **out, struct problem *problem)
{
	struct collector *collector = calloc(1, sizeof *collector);
	int rc;

	if (!collector)
		return problem_set(problem, -ENOMEM, "out of memory");
	collector->daemon = daemon;
	collector->started_ms = monotonic_ms();
	worker_init(&collector->worker, "collector");
	if ((rc = db_open(&collector->db, daemon->database_path, false, problem)) < 0 ||
	    (rc = worker_deliver_to(&collector->worker, daemon->base, exchange_send, problem)) <
		    0 ||
	    (rc = worker_start(&collector->worker, run, collector, problem)) < 0)
		collector_stop(collector);
	else
		*out = collector;
	return rc;
}

void collector_stop(struct collector *collector)
{
	struct exchange *exchange;

	worker_stop(&collector->worker);
	while ((exchange = worker_take(&collector->worker, 0)))
		refuse(exchange, "the collector is stopping");
	db_close(&collector->db);
	free(collector);
}

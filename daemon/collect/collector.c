#include "daemon/collect/collector.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "daemon/collect/host_request.h"
#include "daemon/core/counters.h"
#include "daemon/core/timer.h"
#include "proto/base/clock.h"

#define MAX_WAITING_BYTES ((size_t)128 << 20)
#define GROUP_BYTES ((size_t)96 << 20)
/* While hosts queue up, a commit waits this many times the last one's duration for more of them. */
#define GATHER_FACTOR 8
#define MOST_GATHER_MS (8 * SECOND_MS)
#define ENOUGH_GATHERED_BYTES ((size_t)5 << 20)
#define MOST_WATCH_MS (10 * SECOND_MS)

struct collector {
	const struct daemon *daemon;
	struct db db;
	struct event *finished;
	pthread_t thread;
	int64_t started_ms, watch_ms, gather_until_ms;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	TAILQ_HEAD(, exchange) waiting, answered;
	size_t waiting_bytes;
	bool stopping;
};

static void on_finished(evutil_socket_t fd UNUSED, short events UNUSED, void *argument)
{
	struct collector *collector = argument;

	for (;;) {
		struct exchange *exchange;

		pthread_mutex_lock(&collector->lock);
		if ((exchange = TAILQ_FIRST(&collector->answered)))
			TAILQ_REMOVE(&collector->answered, exchange, link);
		pthread_mutex_unlock(&collector->lock);
		if (!exchange)
			return;
		exchange_send(exchange);
	}
}

static void hand_back(struct collector *collector, struct exchange *exchange)
{
	pthread_mutex_lock(&collector->lock);
	TAILQ_INSERT_TAIL(&collector->answered, exchange, link);
	pthread_mutex_unlock(&collector->lock);
	event_active(collector->finished, 0, 0);
}

static struct exchange *next_waiting(struct collector *collector)
{
	struct exchange *exchange;

	pthread_mutex_lock(&collector->lock);
	if ((exchange = TAILQ_FIRST(&collector->waiting))) {
		TAILQ_REMOVE(&collector->waiting, exchange, link);
		collector->waiting_bytes -= evbuffer_get_length(exchange->body);
	}
	pthread_mutex_unlock(&collector->lock);
	return exchange;
}

/* Returns the number of requests, or 0 if more were left than it could take. */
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
	while (bytes < GROUP_BYTES && (exchange = next_waiting(collector))) {
		if (!(request = host_request_open(exchange))) {
			hand_back(collector, exchange);
			continue;
		}
		TAILQ_INSERT_TAIL(&forwarded.requests, request, link);
		bytes += host_request_bytes(request);
		count++;
	}
	if (!count)
		return 0;
	writer_submit(collector->daemon->writer, &job);
	committed = writer_wait(collector->daemon->writer, &job);
	if (committed && forwarded.added_locations)
		symbolizer_wake(collector->daemon->symbolizer);
	for (struct host_request *next = TAILQ_FIRST(&forwarded.requests); (request = next);) {
		next = TAILQ_NEXT(request, link);
		hand_back(collector, host_request_close(request, committed));
	}
	return bytes < GROUP_BYTES ? count : 0;
}

/* A host is not to blame for the time that this collector was away. */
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
	is_due = db_integer(
		db,
		db_query(
			db,
			"SELECT 1 FROM hosts WHERE NOT silent AND contact_ms < ?1 OR contact_ms < ?2"
			" UNION ALL SELECT 1 FROM epochs WHERE contact_ms < ?2",
			"ii", silence.since_ms, silence.forget_before_ms),
		0);
	if (db_end(db) && is_due)
		writer_call(collector->daemon->writer, forwarded_write_silence, &silence);
}

/* Until there is something to store, or the hosts are to be looked at. False when stopping. */
static bool wait_for_work(struct collector *collector)
{
	bool goes_on;

	pthread_mutex_lock(&collector->lock);
	while ((goes_on = !collector->stopping)) {
		int64_t until_ms = TAILQ_EMPTY(&collector->waiting) ? collector->watch_ms
								    : collector->gather_until_ms;
		struct timespec deadline = timespec_of_ms(until_ms);

		if (monotonic_ms() >= until_ms || collector->waiting_bytes >= ENOUGH_GATHERED_BYTES)
			break;
		pthread_cond_clockwait(&collector->changed, &collector->lock, CLOCK_MONOTONIC,
				       &deadline);
	}
	pthread_mutex_unlock(&collector->lock);
	return goes_on;
}

static bool has_waiting(struct collector *collector)
{
	bool has;

	pthread_mutex_lock(&collector->lock);
	has = !TAILQ_EMPTY(&collector->waiting);
	pthread_mutex_unlock(&collector->lock);
	return has;
}

static void *run(void *argument)
{
	struct collector *collector = argument;

	while (wait_for_work(collector)) {
		int64_t start_ms = monotonic_ms(), end_ms;
		size_t count = store_group(collector);

		end_ms = monotonic_ms();
		if (count > 1 || (count && has_waiting(collector)))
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
	size_t size = evbuffer_get_length(exchange->body);
	bool has_room;

	pthread_mutex_lock(&collector->lock);
	if ((has_room = collector->waiting_bytes + size <= MAX_WAITING_BYTES)) {
		TAILQ_INSERT_TAIL(&collector->waiting, exchange, link);
		collector->waiting_bytes += size;
		pthread_cond_signal(&collector->changed);
	}
	pthread_mutex_unlock(&collector->lock);
	if (has_room)
		return;
	counters.requests_refused++;
	refuse(exchange, "128 MiB of batches are waiting already");
}

static void free_collector(struct collector *collector)
{
	event_free_if_any(collector->finished);
	db_close(&collector->db);
	free(collector);
}

int collector_start(const struct daemon *daemon, struct collector **out, struct problem *problem)
{
	struct collector *collector = calloc(1, sizeof *collector);
	int rc;

	if (!collector)
		return problem_set(problem, -ENOMEM, "out of memory");
	collector->daemon = daemon;
	collector->started_ms = monotonic_ms();
	TAILQ_INIT(&collector->waiting);
	TAILQ_INIT(&collector->answered);
	pthread_mutex_init(&collector->lock, NULL);
	pthread_cond_init(&collector->changed, NULL);
	if ((rc = db_open(&collector->db, daemon->database_path, false, problem)) == 0 &&
	    (!(collector->finished = evtimer_new(daemon->base, on_finished, collector)) ||
	     pthread_create(&collector->thread, NULL, run, collector) != 0))
		rc = problem_set(problem, -ENOMEM, "cannot start the collector's thread");
	if (rc < 0)
		free_collector(collector);
	else
		*out = collector;
	return rc;
}

void collector_stop(struct collector *collector)
{
	struct exchange *exchange;

	pthread_mutex_lock(&collector->lock);
	collector->stopping = true;
	pthread_cond_signal(&collector->changed);
	pthread_mutex_unlock(&collector->lock);
	pthread_join(collector->thread, NULL);
	on_finished(-1, 0, collector);
	while ((exchange = next_waiting(collector)))
		refuse(exchange, "the collector is stopping");
	free_collector(collector);
}

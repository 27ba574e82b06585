#include "daemon/http/workers.h"

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>

#include "daemon/clickhouse/source.h"
#include "proto/base/clock.h"

#define WORKER_COUNT 4
#define MAX_WAITING 64
/* A request that took this long may have left much free memory behind. */
#define TRIM_AFTER_MS 100

TAILQ_HEAD(exchanges, exchange);

struct worker {
	struct workers *pool;
	struct reader reader;
	pthread_t thread;
};

struct workers {
	const struct daemon *daemon;
	struct event *finished;
	struct worker all[WORKER_COUNT];
	size_t count;
	_Atomic bool stopping;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct exchanges waiting, answered;
	size_t waiting_count;
};

static void answer(struct worker *worker, struct exchange *exchange)
{
	static const struct problem stopping = {"the daemon is stopping",
						"ask again once it is back"};
	int64_t start_ms = monotonic_ms();

	if (worker->pool->stopping)
		exchange_fail(exchange, -EBUSY, &stopping);
	else
		exchange_answer(exchange, worker->pool->daemon, &worker->reader);
	if (monotonic_ms() - start_ms > TRIM_AFTER_MS)
		malloc_trim(0);
}

static void *run(void *argument)
{
	struct worker *worker = argument;
	struct workers *pool = worker->pool;

	pthread_mutex_lock(&pool->lock);
	while (pool->waiting_count || !pool->stopping) {
		struct exchange *exchange = TAILQ_FIRST(&pool->waiting);

		if (!exchange) {
			pthread_cond_wait(&pool->changed, &pool->lock);
			continue;
		}
		TAILQ_REMOVE(&pool->waiting, exchange, link);
		pool->waiting_count--;
		pthread_mutex_unlock(&pool->lock);
		answer(worker, exchange);
		pthread_mutex_lock(&pool->lock);
		TAILQ_INSERT_TAIL(&pool->answered, exchange, link);
		event_active(pool->finished, 0, 0);
	}
	pthread_mutex_unlock(&pool->lock);
	return NULL;
}

static int add_worker(struct workers *pool, struct problem *problem)
{
	struct worker *worker = &pool->all[pool->count];
	int rc =
		reader_open(&worker->reader, pool->daemon->database_path, &pool->stopping, problem);

	worker->pool = pool;
	if (rc < 0)
		return rc;
	if (pool->daemon->config->clickhouse)
		rc = cluster_attach(&worker->reader, pool->daemon->config, problem);
	if (rc == 0 && (rc = -pthread_create(&worker->thread, NULL, run, worker)) < 0)
		problem_describe(problem, "cannot start a thread: %s", strerror(-rc));
	if (rc < 0)
		reader_close(&worker->reader);
	pool->count += rc == 0;
	return rc;
}

int workers_start(const struct daemon *daemon, struct event *finished, struct workers **out,
		  struct problem *problem)
{
	struct workers *pool = calloc(1, sizeof *pool);

	if (!pool)
		return problem_set(problem, -ENOMEM, "out of memory");
	pool->daemon = daemon;
	pool->finished = finished;
	pthread_mutex_init(&pool->lock, NULL);
	pthread_cond_init(&pool->changed, NULL);
	TAILQ_INIT(&pool->waiting);
	TAILQ_INIT(&pool->answered);
	while (pool->count < WORKER_COUNT) {
		int rc = add_worker(pool, problem);

		if (rc < 0) {
			workers_stop(pool);
			workers_free(pool);
			return rc;
		}
	}
	*out = pool;
	return 0;
}

bool workers_give(struct workers *pool, struct exchange *exchange)
{
	bool has_room;

	pthread_mutex_lock(&pool->lock);
	if ((has_room = pool->waiting_count < MAX_WAITING)) {
		TAILQ_INSERT_TAIL(&pool->waiting, exchange, link);
		pool->waiting_count++;
		pthread_cond_signal(&pool->changed);
	}
	pthread_mutex_unlock(&pool->lock);
	return has_room;
}

struct exchange *workers_take(struct workers *pool)
{
	struct exchange *exchange;

	pthread_mutex_lock(&pool->lock);
	if ((exchange = TAILQ_FIRST(&pool->answered)))
		TAILQ_REMOVE(&pool->answered, exchange, link);
	pthread_mutex_unlock(&pool->lock);
	return exchange;
}

void workers_stop(struct workers *pool)
{
	pthread_mutex_lock(&pool->lock);
	pool->stopping = true;
	pthread_cond_broadcast(&pool->changed);
	pthread_mutex_unlock(&pool->lock);
	for (size_t i = 0; i < pool->count; i++) {
		pthread_join(pool->all[i].thread, NULL);
		reader_close(&pool->all[i].reader);
	}
}

void workers_free(struct workers *pool)
{
	free(pool);
}

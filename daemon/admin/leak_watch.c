#include "daemon/admin/leak_watch.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#include "daemon/core/log.h"
#include "daemon/core/worker.h"
#include "daemon/query/engine/query_memory.h"
#include "proto/base/clock.h"

/* Enough for a collector's hourly rows, and short enough to notice a leak that began lately. */
#define RANGE_MS (6 * HOUR_MS)
/* The thread rests this many times as long as it has worked, and at least for one window. */
#define REST_FACTOR 20
/* Rates that have been due for renewal for longer than this are not shown. */
#define STALE_AFTER_MS (10 * MINUTE_MS)

struct leak_watch {
	const struct daemon *daemon;
	struct worker worker; /* its lock guards the rest */
	struct table services;
	int64_t due_ms; /* on the monotonic clock */
	bool is_failing;
};

static int report_rates(struct report *report)
{
	struct table *services = report->argument;

	leak_rates_free(services);
	*services = leak_rates_by_service(report);
	return 0;
}

/* Reads only this daemon's own database, as the rest of /metrics does. */
static int measure(struct leak_watch *watch, struct table *services, struct problem *problem)
{
	struct request request;
	struct reader reader;
	struct report report = {.daemon = watch->daemon,
				.reader = &reader,
				.request = &request,
				.problem = problem,
				.argument = services};
	int memory_rc, rc = reader_open(&reader, watch->daemon->database_path,
					&watch->worker.stopping, problem);

	if (rc < 0)
		return rc;
	request_init(&request, wall_ms());
	request.filter.since_ms = request.now_ms - RANGE_MS;
	query_memory_begin(watch->daemon->config->query_memory);
	rc = report_run(&report, report_rates);
	report_clear(&report);
	memory_rc = query_memory_end(problem);
	reader_close(&reader);
	return memory_rc < 0 ? memory_rc : rc;
}

static void renew(struct leak_watch *watch)
{
	struct table services = TABLE_OF(struct service_leak);
	int64_t start_ms = monotonic_ms(), end_ms;
	struct problem problem;
	bool has_failed = measure(watch, &services, &problem) < 0;

	if (has_failed && !watch->worker.stopping)
		log_limited("cannot work out the leak rates for /metrics: %s", problem.cause);
	if (has_failed)
		leak_rates_free(&services);
	malloc_trim(0);
	end_ms = monotonic_ms();
	worker_lock(&watch->worker);
	leak_rates_free(&watch->services);
	watch->services = services;
	watch->is_failing = has_failed;
	watch->due_ms =
		end_ms + MAX(REST_FACTOR * (end_ms - start_ms), watch->daemon->config->window_ms);
	watch->worker.woken = false; /* by scrapes that came meanwhile */
	worker_unlock(&watch->worker);
}

static void *run(void *argument)
{
	struct leak_watch *watch = argument;

	while (worker_sleep(&watch->worker, NO_DEADLINE))
		renew(watch);
	return NULL;
}

int leak_watch_start(const struct daemon *daemon, struct leak_watch **out, struct problem *problem)
{
	struct leak_watch *watch = calloc(1, sizeof *watch);
	int rc;

	if (!watch)
		return problem_set(problem, -ENOMEM, "out of memory");
	watch->daemon = daemon;
	watch->services = TABLE_OF(struct service_leak);
	worker_init(&watch->worker, "leaks");
	if ((rc = worker_start(&watch->worker, run, watch, problem)) < 0) {
		leak_watch_stop(watch);
		return rc;
	}
	*out = watch;
	return 0;
}

void leak_watch_stop(struct leak_watch *watch)
{
	if (!watch)
		return;
	worker_stop(&watch->worker);
	leak_rates_free(&watch->services);
	free(watch);
}

void leak_watch_read(struct leak_watch *watch, leak_visitor *visit, void *argument)
{
	int64_t overdue_ms;

	worker_lock(&watch->worker);
	overdue_ms = monotonic_ms() - watch->due_ms;
	if (overdue_ms > STALE_AFTER_MS)
		leak_rates_free(&watch->services);
	visit(argument, &watch->services, watch->is_failing);
	if (overdue_ms >= 0)
		worker_wake_and_unlock(&watch->worker);
	else
		worker_unlock(&watch->worker);
}

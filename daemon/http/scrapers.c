/* Go's two routes for the heap, with the parameters that its net/http/pprof takes. */
#include <errno.h>

#include "daemon/http/exchange.h"
#include "daemon/query/export/scrape.h"
#include "proto/base/clock.h"

#define SCRAPE_TAKES (TAKES_SERIES | TAKES_KIND)
/* Well within the time for which a connection may be silent. */
#define MAX_SECONDS 240

struct order {
	struct request request;
	int64_t debug, seconds;
	int64_t gc; /* ignored: there is no garbage to collect */
};

static int set_parameter(void *argument, const char *name, const char *value,
			 struct problem *problem)
{
	struct order *order = argument;
	int64_t *number = strcmp(name, "gc") == 0	 ? &order->gc
			  : strcmp(name, "debug") == 0	 ? &order->debug
			  : strcmp(name, "seconds") == 0 ? &order->seconds
							 : NULL;

	if (!number)
		return request_set(&order->request, SCRAPE_TAKES, name, value, problem);
	if (!value[0] || number == &order->gc ||
	    (parse_count(value, number) && *number <= MAX_SECONDS))
		return 0;
	problem_describe(problem, "'%.200s' is not valid for %s", value, name);
	problem_hint(problem, "give a whole number from 0 to %d", MAX_SECONDS);
	return -EINVAL;
}

static int answer(struct exchange *exchange, struct report *report, const struct order *order)
{
	struct scrape *scrape = report->argument;
	int rc;

	if (order->debug && order->seconds) {
		problem_describe(report->problem, "a change over some seconds has no text form");
		problem_hint(report->problem, "leave out debug or seconds");
		return -EINVAL;
	}
	if (order->debug)
		return report_run(report, scrape_report_text);
	if (order->seconds)
		scrape->baseline = &exchange->kept;
	if (!order->seconds || exchange->kept.size)
		return report_run(report, scrape_report_profile);
	if ((rc = report_run(report, scrape_note_baseline)) == 0)
		exchange->again_after_ms = order->seconds * SECOND_MS;
	return rc;
}

static int serve(struct exchange *exchange, struct report *report, const struct metric *type)
{
	const struct request *usual = report->request;
	struct scrape scrape = {.default_type = type};
	struct order order = {0};
	int rc;

	request_init(&order.request, usual->now_ms);
	report->request = &order.request;
	report->argument = &scrape;
	if ((rc = exchange_parameters(exchange, set_parameter, &order, report->problem)) == 0)
		rc = answer(exchange, report, &order);
	report->request = usual;
	report->argument = NULL;
	request_free(&order.request);
	return rc;
}

static int serve_allocs(struct exchange *exchange, struct report *report)
{
	return serve(exchange, report, &metric_alloc_bytes);
}

static int serve_heap(struct exchange *exchange, struct report *report)
{
	return serve(exchange, report, &metric_live_bytes);
}

ROUTE(allocs) = {"GET", "/debug/pprof/allocs", 0, NULL, serve_allocs};

ROUTE(heap) = {"GET", "/debug/pprof/heap", 0, NULL, serve_heap};

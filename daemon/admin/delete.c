/* POST /v1/delete. */
#include <errno.h>

#include "daemon/http/exchange.h"
#include "daemon/query/engine/json.h"
#include "daemon/store/deletion.h"
#include "proto/base/clock.h"

#define LISTING_DEADLINE_MS MINUTE_MS

struct order {
	struct request request;
	bool all;
};

static int set_parameter(void *argument, const char *name, const char *value,
			 struct problem *problem)
{
	struct order *order = argument;

	if (strcmp(name, "all") == 0 && strcmp(value, "true") == 0) {
		order->all = true;
		return 0;
	}
	return request_set(&order->request, TAKES_FILTER, name, value, problem);
}

static int check(const struct order *order, struct problem *problem)
{
	const struct filter *filter = &order->request.filter;

	if (filter->pid != UNKNOWN) {
		problem_describe(problem,
				 "one process cannot be deleted: its allocations are merged "
				 "with those of its series");
		problem_hint(problem, "choose by --service, --label or --build, and by time");
		return -EINVAL;
	}
	if (filter_is_all(filter) != order->all) {
		problem_describe(problem, "say what to delete, with either a filter or --all");
		problem_hint(problem,
			     "'memprofctl query' with the same filter shows what would go");
		return -EINVAL;
	}
	return request_check(&order->request, TAKES_FILTER, problem);
}

static int check_series(const struct deletion *deletion, const struct filter *filter,
			struct problem *problem)
{
	for (size_t i = 0; (filter->host || filter->label_count) && i < deletion->series_count;
	     i++) {
		if (deletion->series[i].kind == SERIES_LOCAL)
			continue;
		problem_describe(
			problem,
			"what was forwarded is summed over hosts and labels, and cannot be taken apart");
		problem_hint(problem, "choose by --service, --build or --uid, and by time");
		return -EINVAL;
	}
	return 0;
}

static int carry_out(struct report *report, struct deletion *deletion)
{
	struct writer_job job = {
		.write = deletion_write, .argument = deletion, .kind = JOB_REMOVES_ORPHANS};
	struct writer *writer = report->daemon->writer;

	writer_submit(writer, &job);
	if (!writer_wait(writer, &job)) {
		problem_describe(report->problem,
				 "nothing is deleted: the database cannot be written");
		problem_hint(report->problem, "see 'memprofctl status'");
		return -EIO;
	}
	if (deletion->from_ms >= deletion->to_ms) {
		problem_describe(
			report->problem,
			"nothing is deleted: no whole stored window lies within that range");
		problem_hint(report->problem,
			     "widen it; older data is kept by the hour, then by the UTC day");
		return -EINVAL;
	}
	report->result =
		json_pack("{so sI sI sI sI}", "range",
			  range_to_json(&(struct range){.from_ms = deletion->from_ms,
							.to_ms = deletion->to_ms},
					wall_ms()),
			  "series", (json_int_t)deletion->series_count, "stored_rows",
			  (json_int_t)deletion->rows, "processes", (json_int_t)deletion->processes,
			  "running_processes", (json_int_t)deletion->running_processes);
	return 0;
}

static int delete_matching(struct report *report, const struct request *request)
{
	const struct filter *filter = &request->filter;
	struct deletion deletion = {
		.since_ms = filter->since_ms,
		.until_ms = filter->until_ms < request->now_ms ? filter->until_ms : UNKNOWN};
	struct buf series = {0};
	int rc;

	reader_begin(report->reader, monotonic_ms() + LISTING_DEADLINE_MS);
	reader_series(report->reader, filter, &series);
	deletion.series = BUF_ITEMS(&series, struct series);
	deletion.series_count = BUF_COUNT(&series, struct series);
	if ((rc = reader_end(report->reader, report->problem)) == 0 &&
	    (rc = check_series(&deletion, filter, report->problem)) == 0)
		rc = carry_out(report, &deletion);
	reader_free_series(&series);
	return rc;
}

static int delete_data(struct exchange *exchange, struct report *report)
{
	struct order order = {.all = false};
	int rc;

	if (report->daemon->config->clickhouse) {
		problem_describe(
			report->problem,
			"this daemon's profiles are in a ClickHouse cluster, which it only adds to");
		problem_hint(report->problem,
			     "let them expire, or delete them there with ALTER TABLE");
		return -EINVAL;
	}
	request_init(&order.request, wall_ms());
	if ((rc = exchange_parameters(exchange, set_parameter, &order, report->problem)) == 0 &&
	    (rc = check(&order, report->problem)) == 0)
		rc = delete_matching(report, &order.request);
	request_free(&order.request);
	return rc;
}

ROUTE(delete) = {"POST", "/v1/delete", 0, NULL, delete_data};

/* What `memprofctl cluster` asks for. All of it is POST, and so stays on the control socket. */
#include <errno.h>
#include <stdio.h>

#include "daemon/clickhouse/layout.h"
#include "daemon/clickhouse/pusher.h"
#include "daemon/clickhouse/schema.h"
#include "daemon/http/exchange.h"
#include "daemon/query/engine/json.h"
#include "daemon/store/write/unsent.h"
#include "proto/base/clock.h"
#include "proto/base/text.h"

/* One statement of a rebalance moves a whole partition. */
#define REBALANCE_TIMEOUT_MS DAY_MS

struct resending {
	int64_t from_ms, to_ms, rows;
};

static int set_name(void *name, const char *parameter, const char *value, struct problem *problem)
{
	if (strcmp(parameter, "name") == 0 && text_is_identifier(value)) {
		snprintf(name, NAME_MAX, "%s", value);
		return 0;
	}
	problem_describe(problem, "'%.100s' is not valid for %.100s", value, parameter);
	problem_hint(
		problem,
		"give --name with the cluster's name in remote_servers, in letters, digits and underscores");
	return -EINVAL;
}

static int check_configured(const struct report *report)
{
	if (report->daemon->pusher)
		return 0;
	problem_describe(report->problem, "this daemon does not use ClickHouse");
	problem_hint(report->problem, "start it with --clickhouse URL");
	return -ENOENT;
}

static int print_schema(struct exchange *exchange, struct report *report)
{
	char name[NAME_MAX] = "";
	int rc = exchange_parameters(exchange, set_name, name, report->problem);

	schema_put(&report->body, report->daemon->config->clickhouse_database,
		   name[0] ? name : NULL, true);
	report->content_type = "text/plain; charset=utf-8";
	report->result = json_object();
	return rc;
}

static int set_up_servers(struct exchange *exchange, struct report *report, bool moves_rows)
{
	const struct config *config = report->daemon->config;
	char name[NAME_MAX] = "";
	struct link link;
	int rc;

	if ((rc = check_configured(report)) < 0 ||
	    (rc = exchange_parameters(exchange, set_name, name, report->problem)) < 0)
		return rc;
	if (moves_rows && !name[0]) {
		problem_describe(report->problem, "no cluster is named");
		problem_hint(report->problem,
			     "give --name with the cluster's name in remote_servers");
		return -EINVAL;
	}
	if ((rc = link_open(&link, config, report->reader->cancelled, report->problem)) == 0) {
		if (moves_rows)
			link.timeout_ms = REBALANCE_TIMEOUT_MS;
		rc = moves_rows ? layout_rebalance(&link, name, report->problem)
				: layout_create(&link, name[0] ? name : NULL, report->problem);
	}
	if (rc == 0) {
		report->result = json_pack("{ss sI}", "database", config->clickhouse_database,
					   "servers", (json_int_t)link.server_count);
		periodic_wake(&report->daemon->pusher->periodic);
	}
	link_close(&link);
	return rc;
}

static int create_schema(struct exchange *exchange, struct report *report)
{
	return set_up_servers(exchange, report, false);
}

static int rebalance(struct exchange *exchange, struct report *report)
{
	return set_up_servers(exchange, report, true);
}

static int set_time(void *request, const char *name, const char *value, struct problem *problem)
{
	if (strcmp(name, "since") == 0 || strcmp(name, "until") == 0)
		return request_set(request, TAKES_FILTER, name, value, problem);
	return problem_set(problem, -EINVAL,
			   "unknown parameter '%.100s'; only since and until are accepted", name);
}

static void list_again(struct db *db, void *argument)
{
	struct resending *resending = argument;

	resending->rows = unsent_add_range(db, resending->from_ms, resending->to_ms);
}

static int resend(struct exchange *exchange, struct report *report)
{
	struct resending resending;
	struct request request;
	int rc;

	request_init(&request, wall_ms());
	if ((rc = check_configured(report)) == 0 &&
	    (rc = exchange_parameters(exchange, set_time, &request, report->problem)) == 0)
		rc = request_check(&request, TAKES_FILTER, report->problem);
	resending = (struct resending){
		MAX(request.filter.since_ms, 0),
		request.filter.until_ms == UNKNOWN ? RANGE_OPEN : request.filter.until_ms, 0};
	request_free(&request);
	if (rc < 0)
		return rc;
	report->daemon->pusher->redefines = true;
	if (!writer_call(report->daemon->writer, list_again, &resending))
		return problem_set(report->problem, -EIO,
				   "the database cannot be written; see 'memprofctl status'");
	periodic_wake(&report->daemon->pusher->periodic);
	report->result = json_pack("{sI}", "rows", (json_int_t)resending.rows);
	return 0;
}

ROUTE(cluster_schema) = {"POST", "/v1/cluster/schema", 0, NULL, print_schema};

ROUTE(cluster_create) = {"POST", "/v1/cluster/create", 0, NULL, create_schema};

ROUTE(cluster_rebalance) = {"POST", "/v1/cluster/rebalance", 0, NULL, rebalance};

ROUTE(cluster_resend) = {"POST", "/v1/cluster/resend", 0, NULL, resend};

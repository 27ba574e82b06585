#include "daemon/collect/host_request.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "daemon/core/counters.h"
#include "daemon/core/log.h"
#include "daemon/query/engine/json.h"
#include "proto/base/text.h"
#include "proto/fleet/definitions.h"

static bool is_valid_series(const struct series *series)
{
	json_t *labels = json_loads(series->labels, JSON_REJECT_DUPLICATES, NULL), *value;
	bool is_valid =
		json_is_object(labels) && (!series->build_id[0] || text_is_hex(series->build_id));
	const char *key;

	json_object_foreach (labels, key, value)
		is_valid = is_valid && json_is_string(value);
	json_decref(labels);
	return is_valid;
}

static const char *decode(struct host_request *request)
{
	const char *wrong;

	if (!request->is_batch)
		return definitions_read(request->content, NULL, NULL) ? NULL : "it is malformed";
	if ((wrong = batch_decode(request->content, &request->header, &request->delta)))
		return wrong;
	TABLE_FOREACH (struct delta_series, series, &request->delta.series)
		if (!is_valid_series(&series->series))
			return "a series has malformed labels or a malformed build id";
	return NULL;
}

static void free_request(struct host_request *request)
{
	buf_free(&request->inflated);
	buf_free(&request->numbers);
	delta_free(&request->delta);
	free(request);
}

static void refuse(struct exchange *exchange, int error, const char *why)
{
	struct problem problem;

	problem_describe(&problem, "the request was not stored: %.400s", why);
	problem_hint(&problem, "docs/fleet-protocol.md has the format and its limits");
	exchange_fail(exchange, error, &problem);
	counters.fleet_bad_requests++;
	log_limited("a host's request was not stored: %s", why);
}

struct host_request *host_request_open(struct exchange *exchange)
{
	struct slice body = {.size = evbuffer_get_length(exchange->body)};
	struct host_request *request = malloc(sizeof *request);
	struct problem problem;
	const char *wrong;
	int rc;

	if (!request || (body.size && !(body.data = evbuffer_pullup(exchange->body, -1)))) {
		refuse(exchange, -ENOMEM, "out of memory");
		free(request);
		return NULL;
	}
	*request = (struct host_request){.exchange = exchange,
					 .is_batch = strcmp(exchange->path, FLEET_BATCH_PATH) == 0,
					 .delta = delta_new()};
	counters.fleet_bytes_received += (int64_t)body.size;
	if ((rc = fleet_unpack(body, &request->inflated, &request->content, &problem)) == 0 &&
	    (wrong = decode(request)))
		rc = problem_set(&problem, request->delta.failed ? -ENOMEM : -EINVAL, "%s", wrong);
	evbuffer_drain(exchange->body, body.size);
	if (rc == 0)
		return request;
	refuse(exchange, rc, problem.cause);
	free_request(request);
	return NULL;
}

size_t host_request_bytes(const struct host_request *request)
{
	return request->inflated.capacity + request->delta.weight * sizeof(struct delta_row);
}

static json_t *numbers_to_json(const struct buf *numbers)
{
	json_t *array = json_array();

	for (size_t i = 0; i < BUF_COUNT(numbers, int64_t); i++)
		json_array_append_new(array, json_integer(BUF_ITEMS(numbers, int64_t)[i]));
	return json_array_size(array) == BUF_COUNT(numbers, int64_t) ? array
								     : (json_decref(array), NULL);
}

static json_t *outcome_to_json(const struct host_request *request)
{
	if (!request->is_batch)
		return json_pack("{so}", "contexts", numbers_to_json(&request->numbers));
	if (request->header.first <= request->header.last) {
		counters.fleet_batches_stored += request->is_stored;
		counters.fleet_batches_repeated += !request->is_stored;
		counters.fleet_records_stored +=
			request->is_stored ? (int64_t)request->delta.rows.count : 0;
	}
	return json_pack("{sI so so}", "stored", (json_int_t)request->stored, "digest",
			 json_sprintf("%" PRIx64, request->digest), "resync_since",
			 optional_to_json(request->resync_ms));
}

struct exchange *host_request_close(struct host_request *request, bool committed)
{
	static const struct problem unwritable = {
		"the collector cannot write to its database",
		"see 'memprofctl status' there; the host keeps its data"};
	static const struct problem stale = {"the batch's context numbers are out of date",
					     "define its contexts again"};
	struct exchange *exchange = request->exchange;

	if (!committed)
		exchange_fail(exchange, -EBUSY, &unwritable);
	else if (request->is_stale)
		exchange_fail(exchange, -ESTALE, &stale);
	else
		exchange_succeed(exchange, outcome_to_json(request));
	free_request(request);
	return exchange;
}

#include "daemon/forward/upstream.h"

#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/core/counters.h"
#include "daemon/core/log.h"
#include "daemon/forward/shipment.h"
#include "daemon/store/write/outbox.h"

#define TIMEOUT_MS MINUTE_MS
#define MAX_NUMBERS 250000
#define MAX_SETBACKS 3

struct numbered_context {
	struct context_name key;
	int64_t number;
};

/* What the collector has of an epoch, and so what becomes of the outbox. */
struct receipt {
	const struct batch_header *header;
	int64_t stored, digest, resync_ms;
	bool is_forked;
};

static int read_token(struct upstream *upstream, struct problem *problem)
{
	char found[PATH_MAX];
	const char *path =
		secret_path(upstream->daemon->config->upstream_token_file, "upstream-token", found);

	if (path)
		return secrets_read(&upstream->token, path, problem);
	problem_describe(problem, "upstream is set, but there is no token to send with");
	problem_hint(problem, "set upstream-token-file to a file with the collector's write token");
	return -EINVAL;
}

int upstream_open(struct upstream *upstream, const struct daemon *daemon,
		  const _Atomic bool *cancelled, struct problem *problem)
{
	const char *ca_file;
	int rc;

	*upstream =
		(struct upstream){.daemon = daemon, .numbers = TABLE_OF(struct numbered_context)};
	ca_file = secret_path(daemon->config->upstream_ca_file, "upstream-ca", upstream->ca_path);
	upstream->remote =
		(struct remote){daemon->config->upstream, ca_file,
				upstream->token.text,	  .cancelled = cancelled,
				.timeout_ms = TIMEOUT_MS, .max_reply_bytes = FLEET_MAX_BODY_BYTES};
	if (ca_file && access(ca_file, R_OK) < 0) {
		problem_describe(problem, "cannot use %.400s: %s", ca_file, strerror(errno));
		problem_hint(problem,
			     "set upstream-ca-file to the certificate that signed the collector's");
		return -EIO;
	}
	if ((rc = read_token(upstream, problem)) < 0)
		return rc;
	return db_open(&upstream->db, daemon->database_path, false, problem);
}

void upstream_close(struct upstream *upstream)
{
	remote_close(&upstream->remote);
	db_close(&upstream->db);
	table_free(&upstream->numbers);
}

static int explain(int status, json_t *answer, struct problem *problem)
{
	const char *error = json_string_value(json_object_get(answer, "error"));
	const char *hint = json_string_value(json_object_get(answer, "hint"));

	problem_describe(problem, "the collector answered HTTP %d: %.400s", status,
			 error ? error : "no reason given");
	problem_hint(
		problem, "%s",
		hint ? hint
		     : "check that upstream is a memprofd, and upstream-token-file its write token");
	return status == 409 ? -ESTALE : -EPROTO;
}

/* On success the caller owns *answer. */
static int post(struct upstream *upstream, const char *path, const struct buf *content,
		json_t **answer, struct problem *problem)
{
	struct remote_reply reply = {0};
	struct buf body = {0};
	int rc;

	fleet_pack(&body, content);
	rc = body.failed ? problem_set(problem, -ENOMEM, "out of memory")
			 : remote_ask(&upstream->remote, path,
				      &(struct slice){body.data, body.size}, &reply, problem);
	*answer = rc == 0 ? json_loads(buf_text(&reply.body), 0, NULL) : NULL;
	if (rc == 0 && (reply.status != 200 || !json_is_object(*answer))) {
		rc = explain(reply.status, *answer, problem);
		json_decref(*answer);
	}
	counters.fleet_bytes_sent += rc == 0 ? (int64_t)body.size : 0;
	remote_reply_free(&reply);
	buf_free(&body);
	return rc;
}

static int not_understood(struct problem *problem)
{
	problem_describe(problem, "the collector's answer makes no sense");
	problem_hint(problem, "check that upstream is a memprofd");
	return -EPROTO;
}

static int cannot_read(const struct upstream *upstream, struct problem *problem)
{
	return problem_set(problem, -EIO, "cannot read the outbox: %s", upstream->db.message);
}

static int learn_numbers(struct upstream *upstream, struct shipment *shipment,
			 const struct buf *indexes, json_t *numbers, struct problem *problem)
{
	for (size_t i = 0; i < BUF_COUNT(indexes, size_t); i++) {
		struct shipped_context *context =
			table_at(&shipment->contexts, BUF_ITEMS(indexes, size_t)[i]);
		struct numbered_context *known;

		if ((context->number = json_integer_value(json_array_get(numbers, i))) <= 0)
			return not_understood(problem);
		if ((known = table_insert(&upstream->numbers, &context->name, NULL)))
			known->number = context->number;
	}
	return 0;
}

static int define(struct upstream *upstream, struct shipment *shipment, struct problem *problem)
{
	struct defining defining = {0};
	struct buf part = {0};
	json_t *answer;
	int rc = 0;

	if (upstream->numbers.count > MAX_NUMBERS)
		table_free(&upstream->numbers);
	TABLE_FOREACH (struct shipped_context, context, &shipment->contexts) {
		const struct numbered_context *known =
			table_find(&upstream->numbers, &context->name);

		context->number = known ? known->number : 0;
	}
	do {
		buf_truncate(&part, 0);
		if (!shipment_define(shipment, &upstream->db, &defining, &part)) {
			rc = cannot_read(upstream, problem);
		} else if (part.size && (rc = post(upstream, FLEET_DEFINITIONS_PATH, &part, &answer,
						   problem)) == 0) {
			rc = learn_numbers(upstream, shipment, &defining.contexts,
					   json_object_get(answer, "contexts"), problem);
			json_decref(answer);
		}
	} while (rc == 0 && part.size);
	buf_free(&defining.contexts);
	buf_free(&part);
	return rc;
}

/*
 * A copy of this running daemon, as in a cloned virtual machine, gives the same numbers to other
 * entries. Which of ours it has delivered too cannot be told, so those that wait are given up.
 */
static void settle(struct db *db, uint64_t epoch UNUSED, void *argument)
{
	struct receipt *receipt = argument;
	int64_t ours = receipt->header->epoch;
	int64_t digest =
		db_integer(db,
			   db_query(db, "SELECT digest FROM outbox WHERE number = ? AND epoch = ?",
				    "ii", receipt->stored, ours),
			   receipt->digest);
	int64_t newest = db_integer(db, db_query(db, "SELECT number FROM origin", ""), INT64_MAX);

	receipt->is_forked = ours == outbox_epoch(db->outbox) &&
			     (digest != receipt->digest || receipt->stored > newest);
	if (receipt->is_forked) {
		outbox_drop(db, ours, INT64_MAX);
		outbox_renew_epoch(db->outbox);
	}
	db_run(db, "DELETE FROM outbox WHERE number <= ? AND epoch = ?", "ii", receipt->stored,
	       ours);
	if (receipt->resync_ms != UNKNOWN)
		outbox_note_snapshot(db, receipt->resync_ms);
}

static void drop_damaged(struct db *db, uint64_t epoch UNUSED, void *argument)
{
	const struct shipment *shipment = argument;

	outbox_drop(db, shipment->header.epoch, shipment->damaged);
}

static int cannot_write(struct problem *problem)
{
	return problem_set(problem, -EIO, "the outbox cannot be written");
}

static int64_t id_at(json_t *answer, const char *key)
{
	const char *text = json_string_value(json_object_get(answer, key));

	return text ? strtoll(text, NULL, 16) : UNKNOWN;
}

/* Returns 1 if that has given the outbox something new. */
static int deliver(struct upstream *upstream, struct shipment *shipment, struct problem *problem)
{
	struct batch_header *header = &shipment->header;
	struct receipt receipt = {.header = header};
	struct buf content = {0};
	json_t *answer;
	int rc;

	header->host = upstream->daemon->config->host;
	header->release = MEMPROFD_VERSION;
	shipment_encode(shipment, &content);
	rc = post(upstream, FLEET_BATCH_PATH, &content, &answer, problem);
	buf_free(&content);
	if (rc < 0)
		return rc;
	receipt.stored = json_integer_value(json_object_get(answer, "stored"));
	receipt.digest = id_at(answer, "digest");
	receipt.resync_ms =
		json_is_integer(json_object_get(answer, "resync_since"))
			? MAX(json_integer_value(json_object_get(answer, "resync_since")), 0)
			: UNKNOWN;
	json_decref(answer);
	if (receipt.digest == UNKNOWN || receipt.stored < MIN(header->first, header->last))
		return not_understood(problem);
	if ((header->first <= receipt.stored || receipt.resync_ms != UNKNOWN) &&
	    !writer_call(upstream->daemon->writer, settle, &receipt))
		return cannot_write(problem);
	if (receipt.is_forked)
		log_line(
			"a clone of this running daemon forwards too; dropping what waits, which it may have sent");
	counters.fleet_records_sent +=
		receipt.stored == header->last ? (int64_t)shipment->delta.rows.count : 0;
	return receipt.is_forked || receipt.resync_ms != UNKNOWN || receipt.stored < header->last;
}

static int ship(struct upstream *upstream, struct shipment *shipment, struct problem *problem)
{
	const struct daemon *daemon = upstream->daemon;
	int rc;

	if (!shipment_read(shipment, &upstream->db, outbox_epoch(writer_outbox(daemon->writer))))
		return cannot_read(upstream, problem);
	if (!shipment->header.origin)
		return cannot_write(problem);
	if (shipment->damaged) {
		log_line("dropping the outbox up to entry %" PRId64 ", which is damaged",
			 shipment->damaged);
		return writer_call(daemon->writer, drop_damaged, shipment) ? 1
									   : cannot_write(problem);
	}
	if ((rc = define(upstream, shipment, problem)) == 0)
		rc = deliver(upstream, shipment, problem);
	if (rc == -ESTALE)
		table_free(&upstream->numbers);
	return rc;
}

static int ship_all(struct upstream *upstream, struct problem *problem)
{
	int64_t goal = UNKNOWN;
	int setbacks = 0;

	for (;;) {
		struct shipment shipment;
		int rc = ship(upstream, &shipment, problem);
		bool goes_on;

		goal = goal == UNKNOWN ? shipment.newest : goal;
		goes_on = shipment.header.last < goal;
		shipment_free(&shipment);
		if (rc == -ESTALE && ++setbacks < MAX_SETBACKS)
			continue;
		if (rc < 0 || (!goes_on && (!rc || ++setbacks > MAX_SETBACKS)))
			return MIN(rc, 0);
		if (!goes_on)
			goal = UNKNOWN;
	}
}

/* The token is read anew each time, so that it can be replaced under a running daemon. */
int upstream_forward(struct upstream *upstream, struct problem *problem)
{
	int rc = read_token(upstream, problem);

	if (rc == 0)
		rc = ship_all(upstream, problem);
	/* The connection stays, since a TLS handshake costs the collector a fifth of what a batch
	 * does. */
	if (rc < 0)
		remote_close(&upstream->remote);
	return rc;
}

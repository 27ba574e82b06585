#include "daemon/forward/forwarder.h"

#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/core/counters.h"
#include "daemon/core/log.h"
#include "daemon/store/read/outgoing.h"
#include "daemon/store/write/outbox.h"
#include "daemon/store/writer.h"
#include "proto/transport/remote.h"
#include "proto/transport/secret.h"

#define TIMEOUT_MS MINUTE_MS
#define MAX_NUMBERS 250000
/* How often one turn starts over because the collector's answer has given it more to send. */
#define MAX_SETBACKS 3

struct forwarder {
	struct periodic periodic;
	const struct daemon *daemon;
	struct db db;
	struct remote remote;
	struct secrets token;
	char ca_path[PATH_MAX];
	struct table numbers; /* struct numbered_context */
};

/* The number by which the collector knows one of our contexts. */
struct numbered_context {
	struct context_name key;
	int64_t number;
};

static int read_token(struct forwarder *forwarder, struct problem *problem)
{
	char found[PATH_MAX];
	const char *path = secret_path(forwarder->daemon->config->upstream_token_file,
				       "upstream-token", found);

	if (path)
		return secrets_read(&forwarder->token, path, problem);
	problem_describe(problem, "upstream is set, but there is no token to send with");
	problem_hint(problem, "set upstream-token-file to a file with the collector's write token");
	return -EINVAL;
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
static int post(struct forwarder *forwarder, const char *path, const struct buf *content,
		json_t **answer, struct problem *problem)
{
	struct remote_reply reply = {0};
	struct buf body = {0};
	int rc;

	fleet_pack(&body, content);
	rc = body.failed ? problem_set(problem, -ENOMEM, "out of memory")
			 : remote_ask(&forwarder->remote, path,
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
	problem_describe(problem, "the collector's answer does not follow the fleet protocol");
	problem_hint(problem, "check that upstream is a memprofd");
	return -EPROTO;
}

static int cannot_read(const struct forwarder *forwarder, struct problem *problem)
{
	return problem_set(problem, -EIO, "cannot read the outbox: %s", forwarder->db.message);
}

static int learn_numbers(struct forwarder *forwarder, struct outgoing *outgoing,
			 const struct buf *indexes, json_t *numbers, struct problem *problem)
{
	for (size_t i = 0; i < BUF_COUNT(indexes, size_t); i++) {
		struct outgoing_context *context =
			table_at(&outgoing->contexts, BUF_ITEMS(indexes, size_t)[i]);
		struct numbered_context *known;

		if ((context->number = json_integer_value(json_array_get(numbers, i))) <= 0)
			return not_understood(problem);
		if ((known = table_insert(&forwarder->numbers, &context->name, NULL)))
			known->number = context->number;
	}
	return 0;
}

static int define(struct forwarder *forwarder, struct outgoing *outgoing, struct problem *problem)
{
	struct defining defining = {0};
	struct buf part = {0};
	json_t *answer;
	int rc = 0;

	if (forwarder->numbers.count > MAX_NUMBERS)
		table_free(&forwarder->numbers);
	TABLE_FOREACH (struct outgoing_context, context, &outgoing->contexts) {
		const struct numbered_context *known =
			table_find(&forwarder->numbers, &context->name);

		context->number = known ? known->number : 0;
	}
	do {
		buf_truncate(&part, 0);
		if (!outgoing_define(outgoing, &forwarder->db, &defining, &part)) {
			rc = cannot_read(forwarder, problem);
		} else if (part.size && (rc = post(forwarder, FLEET_DEFINITIONS_PATH, &part,
						   &answer, problem)) == 0) {
			rc = learn_numbers(forwarder, outgoing, &defining.contexts,
					   json_object_get(answer, "contexts"), problem);
			json_decref(answer);
		}
	} while (rc == 0 && part.size);
	buf_free(&defining.contexts);
	buf_free(&part);
	return rc;
}

static void take_receipt(struct db *db, void *receipt)
{
	outbox_take_receipt(db, receipt);
}

static void drop_damaged(struct db *db, void *argument)
{
	const struct outgoing *outgoing = argument;

	outbox_drop(db, outgoing->header.incarnation, outgoing->damaged);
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

/* Returns 1 if the answer has left more to send, such as a snapshot or the rest of a batch. */
static int deliver(struct forwarder *forwarder, struct outgoing *outgoing, struct problem *problem)
{
	struct batch_header *header = &outgoing->header;
	struct outbox_receipt receipt = {.incarnation = header->incarnation};
	struct buf content = {0};
	json_t *answer;
	int rc;

	header->host = forwarder->daemon->config->host;
	header->release = MEMPROFD_VERSION;
	outgoing_encode(outgoing, &content);
	rc = post(forwarder, FLEET_BATCH_PATH, &content, &answer, problem);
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
	    !writer_call(forwarder->daemon->writer, take_receipt, &receipt))
		return cannot_write(problem);
	if (receipt.found_clone)
		log_line(
			"a clone of this running daemon also forwards; the waiting batches are dropped, because the clone may have sent them");
	counters.fleet_records_sent +=
		receipt.stored == header->last ? (int64_t)outgoing->delta.rows.count : 0;
	return receipt.found_clone || receipt.resync_ms != UNKNOWN || receipt.stored < header->last;
}

/* Sends one batch, with the definitions that it needs. Returns as deliver does. */
static int send_batch(struct forwarder *forwarder, struct outgoing *outgoing,
		      struct problem *problem)
{
	const struct daemon *daemon = forwarder->daemon;
	int rc;

	if (!outgoing_read(outgoing, &forwarder->db,
			   outbox_incarnation(writer_outbox(daemon->writer))))
		return cannot_read(forwarder, problem);
	if (!outgoing->header.origin)
		return cannot_write(problem);
	if (outgoing->damaged) {
		log_line("dropping the outbox up to entry %" PRId64 ", which is damaged",
			 outgoing->damaged);
		return writer_call(daemon->writer, drop_damaged, outgoing) ? 1
									   : cannot_write(problem);
	}
	if ((rc = define(forwarder, outgoing, problem)) == 0)
		rc = deliver(forwarder, outgoing, problem);
	if (rc == -ESTALE)
		table_free(&forwarder->numbers);
	return rc;
}

/* Sends all that the outbox holds now. If it is empty, this only makes contact. */
static int send_all(struct forwarder *forwarder, struct problem *problem)
{
	int64_t goal = UNKNOWN;
	int setbacks = 0;

	for (;;) {
		struct outgoing outgoing;
		int rc = send_batch(forwarder, &outgoing, problem);
		bool goes_on;

		goal = goal == UNKNOWN ? outgoing.newest : goal;
		goes_on = outgoing.header.last < goal;
		outgoing_free(&outgoing);
		if (rc == -ESTALE && ++setbacks < MAX_SETBACKS)
			continue;
		if (rc < 0 || (!goes_on && (!rc || ++setbacks > MAX_SETBACKS)))
			return MIN(rc, 0);
		if (!goes_on)
			goal = UNKNOWN;
	}
}

/* The token is read anew each time, so that it can be replaced under a running daemon. */
static int forward(void *argument, struct problem *problem)
{
	struct forwarder *forwarder = argument;
	int rc = read_token(forwarder, problem);

	if (rc == 0)
		rc = send_all(forwarder, problem);
	/* After a success the connection stays open, which spares the collector a TLS handshake. */
	if (rc < 0)
		remote_close(&forwarder->remote);
	return rc;
}

static int check_ca_file(const char *path, struct problem *problem)
{
	if (!path || access(path, R_OK) == 0)
		return 0;
	problem_describe(problem, "cannot use %.400s: %s", path, strerror(errno));
	problem_hint(problem,
		     "set upstream-ca-file to the certificate that signed the collector's");
	return -EIO;
}

/* The first commit gives the database its origin id, which every batch needs. */
static void commit_nothing(struct db *db UNUSED, void *argument UNUSED)
{
}

static void free_forwarder(struct forwarder *forwarder)
{
	remote_close(&forwarder->remote);
	db_close(&forwarder->db);
	table_free(&forwarder->numbers);
	free(forwarder);
}

int forwarder_start(const struct daemon *daemon, struct periodic **out, struct problem *problem)
{
	struct forwarder *forwarder = malloc(sizeof *forwarder);
	const struct config *config = daemon->config;
	int rc;

	if (!forwarder)
		return problem_set(problem, -ENOMEM, "out of memory");
	*forwarder = (struct forwarder){.periodic = {.what = "forward",
						     .task = forward,
						     .argument = forwarder,
						     .interval_ms = &config->forward_interval_ms},
					.daemon = daemon,
					.numbers = TABLE_OF(struct numbered_context)};
	forwarder->remote = (struct remote){
		.url = config->upstream,
		.ca_file = secret_path(config->upstream_ca_file, "upstream-ca", forwarder->ca_path),
		.token = forwarder->token.text,
		.cancelled = &forwarder->periodic.cancelled,
		.timeout_ms = TIMEOUT_MS,
		.max_reply_bytes = FLEET_MAX_BODY_BYTES};
	writer_call(daemon->writer, commit_nothing, NULL);
	if ((rc = check_ca_file(forwarder->remote.ca_file, problem)) < 0 ||
	    (rc = read_token(forwarder, problem)) < 0 ||
	    (rc = db_open(&forwarder->db, daemon->database_path, false, problem)) < 0 ||
	    (rc = periodic_start(&forwarder->periodic, "forwarder", problem)) < 0)
		free_forwarder(forwarder);
	else
		*out = &forwarder->periodic;
	return rc;
}

void forwarder_stop(struct periodic *forwarding)
{
	periodic_stop(forwarding);
	free_forwarder(forwarding->argument);
}

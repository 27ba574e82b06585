#include "daemon/ingest/ingest.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>

#include "daemon/core/listener.h"
#include "daemon/core/timer.h"
#include "daemon/ingest/commit.h"
#include "daemon/ingest/connection.h"
#include "daemon/ingest/processes.h"
#include "daemon/ingest/spool.h"
#include "daemon/ingest/tables.h"
#include "proto/base/clock.h"

/* One user's tables must not hold up another's SYNC, or the daemon's stop, for long. */
#define OTHERS_TABLES_PATIENCE_MS (2 * SECOND_MS)
#define LAST_READING_LIMIT_MS (30 * SECOND_MS)
#define LONGEST_COMMIT_MS (20 * SECOND_MS)

static void on_accept(struct evconnlistener *listener UNUSED, evutil_socket_t fd,
		      struct sockaddr *address UNUSED, int size UNUSED, void *ingest)
{
	connection_open(ingest, fd, NULL);
}

static void accept_waiting(struct ingest *ingest)
{
	int listening = evconnlistener_get_fd(ingest->listener), fd;

	for (int i = 0; i <= LISTENER_BACKLOG &&
			(fd = accept4(listening, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0;
	     i++)
		connection_open(ingest, fd, NULL);
}

static void begin_drain(struct ingest *ingest)
{
	struct connection *connection;

	accept_waiting(ingest);
	TAILQ_FOREACH (connection, &ingest->connections, link) {
		connection->needs_drain = true;
		/* From here on a sender's write fails, so it knows to keep what is not read. */
		if (ingest->stopping)
			shutdown(connection->fd, SHUT_RD);
	}
	ingest->draining = true;
}

/*
 * Takes in every connection that waits, and all that has been sent. False if reading was paused
 * first; the next call then goes on where this one stopped.
 */
static bool drain(struct ingest *ingest)
{
	struct connection *connection, *next;

	if (!ingest->draining)
		begin_drain(ingest);
	for (connection = TAILQ_FIRST(&ingest->connections); connection; connection = next) {
		next = TAILQ_NEXT(connection, link);
		if (!connection->needs_drain)
			continue;
		if (ingest->paused)
			return false;
		connection->needs_drain = false;
		connection_drain(connection);
	}
	ingest->draining = false;
	return true;
}

/* Returns whether there were any. A SYNC that is read during a drain waits for the next one. */
static bool take_syncs(struct ingest *ingest)
{
	struct connection *connection;
	bool found = false;

	TAILQ_FOREACH (connection, &ingest->connections, link) {
		/*
		 * New SYNCs wait their turn, or a stream of them would delay the old ones for ever.
		 */
		if (connection->session.syncs_asked && !connection->syncs_waiting) {
			connection->sync_commit = SYNC_DRAINING;
			connection->syncs_waiting = connection->session.syncs_asked;
			connection->session.syncs_asked = 0;
			found = true;
		}
	}
	return found;
}

/* False if reading was paused first. */
static bool drain_for_syncs(struct ingest *ingest)
{
	struct connection *connection;
	uint64_t round;

	if (!ingest->draining && !take_syncs(ingest))
		return true;
	if (!drain(ingest))
		return false;
	round = tables_ask(ingest, false);
	TAILQ_FOREACH (connection, &ingest->connections, link) {
		if (connection->sync_commit == SYNC_DRAINING) {
			connection->sync_commit = SYNC_READING;
			connection->sync_round = round;
			connection->sync_patience_ms = monotonic_ms() + OTHERS_TABLES_PATIENCE_MS;
		}
	}
	return true;
}

static bool has_read_tables_for(struct ingest *ingest, const struct connection *connection)
{
	bool is_patient = monotonic_ms() < connection->sync_patience_ms;

	return tables_have_done(ingest, connection->sync_round,
				is_patient ? UNKNOWN : connection->session.peer.uid);
}

/*
 * Answers SYNC: takes in all that anyone sent before it, then the tables of the processes that have
 * ended, and waits for the commit with those.
 */
static void on_barrier(evutil_socket_t fd UNUSED, short events UNUSED, void *argument)
{
	struct ingest *ingest = argument;
	struct connection *connection;
	bool has_swept = false;

	if (ingest->paused || !drain_for_syncs(ingest))
		return;
	ingest->syncs_await_tables = false;
	TAILQ_FOREACH (connection, &ingest->connections, link) {
		if (connection->sync_commit == SYNC_READING &&
		    has_read_tables_for(ingest, connection)) {
			if (!has_swept)
				processes_sweep(ingest);
			has_swept = true;
			ingest->hurry = !changes_are_empty(&ingest->filling);
			connection->sync_commit = commit_covering(ingest);
		}
		ingest->syncs_await_tables |= connection->sync_commit == SYNC_READING;
	}
	/* This comes first, because a reply may activate the barrier at once. */
	if (ingest->syncs_await_tables)
		timer_set(ingest->barrier, OTHERS_TABLES_PATIENCE_MS / 8);
	TAILQ_FOREACH (connection, &ingest->connections, link)
		connection_reply(connection);
	commit_soon(ingest);
}

/* A large table takes a while to store. Whoever waits for it may ask to hear that it goes on. */
static void on_sign_due(evutil_socket_t fd UNUSED, short events UNUSED, void *argument)
{
	struct ingest *ingest = argument;
	bool is_stuck =
		ingest->retry_ms ||
		(ingest->is_writing && monotonic_ms() - ingest->last_commit_ms > LONGEST_COMMIT_MS);
	struct connection *connection;

	TAILQ_FOREACH (connection, &ingest->connections, link) {
		struct session *session = &connection->session;

		session->wants_signs &= connection->syncs_waiting || session->syncs_asked;
		if (session->wants_signs && !is_stuck && !session->replies.size) {
			wire_put_numbers(&session->replies, WIRE_WORKING, NULL, 0);
			buf_settle(&session->replies, 0);
		}
		connection_reply(connection);
	}
}

static void on_pause_change(struct ingest *ingest)
{
	struct connection *connection;

	TAILQ_FOREACH (connection, &ingest->connections, link) {
		if (ingest->paused)
			event_del(connection->readable);
		else
			event_add(connection->readable, NULL);
		if (!ingest->paused && (connection->session.syncs_asked || ingest->draining))
			event_active(ingest->barrier, 0, 0);
	}
	if (!ingest->paused)
		event_active(ingest->table_news, 0, 0);
}

static void on_commit(struct ingest *ingest)
{
	struct connection *connection;

	tables_note_commit(ingest);
	TAILQ_FOREACH (connection, &ingest->connections, link)
		connection_reply(connection);
}

static void free_ingest(struct ingest *ingest)
{
	ingest->stopping = true;
	while (!TAILQ_EMPTY(&ingest->connections))
		connection_close(TAILQ_FIRST(&ingest->connections));
	if (ingest->listener)
		evconnlistener_free(ingest->listener);
	tables_stop(ingest);
	processes_stop(ingest);
	commit_free(ingest);
	event_free_if_any(ingest->barrier);
	event_free_if_any(ingest->sign_timer);
	catalog_free(&ingest->catalog);
	buf_free(&ingest->input);
	free(ingest->records);
	free(ingest);
}

int ingest_start(struct daemon *daemon, int listening_fd, struct ingest **out,
		 struct problem *problem)
{
	struct ingest *ingest = calloc(1, sizeof *ingest);
	int rc = problem_set(problem, -ENOMEM, "out of memory");

	if (!ingest)
		return rc;
	ingest->daemon = daemon;
	ingest->on_pause_change = on_pause_change;
	ingest->on_commit = on_commit;
	ingest->barrier = evtimer_new(daemon->base, on_barrier, ingest);
	ingest->sign_timer = evtimer_new(daemon->base, on_sign_due, ingest);
	TAILQ_INIT(&ingest->connections);
	ingest->descriptor_budget = limits_descriptor_budget();
	ingest->catalog = catalog_new();
	ingest->records = calloc(WIRE_MAX_RECORDS + 1, sizeof *ingest->records);
	ingest->listener = evconnlistener_new(daemon->base, on_accept, ingest,
					      LEV_OPT_CLOSE_ON_EXEC, 0, listening_fd);
	if (!commit_start(ingest) || !ingest->listener || !ingest->records || !ingest->barrier ||
	    !ingest->sign_timer || !tables_start(ingest) ||
	    (rc = processes_start(ingest, tables_recover, problem)) < 0 ||
	    (rc = spool_start(ingest, problem)) < 0) {
		free_ingest(ingest);
		return rc;
	}
	evconnlistener_set_error_cb(ingest->listener, listener_pause);
	*out = ingest;
	return 0;
}

/* The loop has ended, so this does its part. Returns false if a commit has failed. */
static bool read_tables_at_last(struct ingest *ingest)
{
	uint64_t round = tables_ask(ingest, true);
	int64_t started_ms = monotonic_ms(), moved_ms = started_ms;

	while (!tables_have_done(ingest, round, UNKNOWN) &&
	       monotonic_ms() < MIN(moved_ms + OTHERS_TABLES_PATIENCE_MS,
				    started_ms + LAST_READING_LIMIT_MS)) {
		if (ingest->paused && !commit_stop(ingest))
			return false;
		if (tables_merge(ingest))
			moved_ms = monotonic_ms();
		else
			poll(NULL, 0, 1);
	}
	return commit_stop(ingest);
}

int ingest_stop(struct ingest *ingest, struct problem *problem)
{
	bool drained, committed;

	spool_stop(ingest);
	ingest->stopping = true;
	ingest->draining = false;
	do {
		drained = drain(ingest);
		committed = commit_stop(ingest);
	} while (committed && !drained);
	committed = committed && read_tables_at_last(ingest);
	free_ingest(ingest);
	if (committed)
		return 0;
	problem_describe(problem, "stopped with data that could not be written");
	problem_hint(problem,
		     "fix the error above and start again; running programs will send theirs anew");
	return -EIO;
}

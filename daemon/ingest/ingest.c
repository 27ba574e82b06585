#include "daemon/ingest/ingest.h"

#include <errno.h>
#include <stdlib.h>

#include "daemon/core/listener.h"
#include "daemon/core/timer.h"
#include "daemon/ingest/commit.h"
#include "daemon/ingest/connection.h"
#include "daemon/ingest/processes.h"
#include "daemon/ingest/spool.h"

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

/* A SYNC that is read during a drain waits for the next one. */
static void take_syncs(struct ingest *ingest)
{
	struct connection *connection;

	TAILQ_FOREACH (connection, &ingest->connections, link) {
		/* New SYNCs wait their turn, or a stream of them would delay the old ones for ever.
		 */
		if (connection->session.syncs_asked && !connection->syncs_waiting) {
			connection->sync_commit = SYNC_UNPLACED;
			connection->syncs_waiting = connection->session.syncs_asked;
			connection->session.syncs_asked = 0;
		}
	}
}

/* Answers SYNC: takes in all that anyone sent before it, and waits for the commit with that. */
static void on_barrier(evutil_socket_t fd UNUSED, short events UNUSED, void *argument)
{
	struct ingest *ingest = argument;
	struct connection *connection;

	if (ingest->paused)
		return;
	if (!ingest->draining)
		take_syncs(ingest);
	if (!drain(ingest))
		return;
	processes_sweep(ingest);
	ingest->hurry = !changes_are_empty(&ingest->filling);
	TAILQ_FOREACH (connection, &ingest->connections, link) {
		if (connection->sync_commit == SYNC_UNPLACED)
			connection->sync_commit = commit_covering(ingest);
		connection_reply(connection);
	}
	commit_soon(ingest);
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
}

static void on_commit(struct ingest *ingest)
{
	struct connection *connection;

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
	processes_stop(ingest);
	commit_free(ingest);
	event_free_if_any(ingest->barrier);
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
	TAILQ_INIT(&ingest->connections);
	ingest->descriptor_budget = limits_descriptor_budget();
	ingest->catalog = catalog_new();
	ingest->records = calloc(WIRE_MAX_RECORDS + 1, sizeof *ingest->records);
	ingest->listener = evconnlistener_new(daemon->base, on_accept, ingest,
					      LEV_OPT_CLOSE_ON_EXEC, 0, listening_fd);
	if (!commit_start(ingest) || !ingest->listener || !ingest->records || !ingest->barrier ||
	    (rc = processes_start(ingest, problem)) < 0 ||
	    (rc = spool_start(ingest, problem)) < 0) {
		free_ingest(ingest);
		return rc;
	}
	evconnlistener_set_error_cb(ingest->listener, listener_pause);
	*out = ingest;
	return 0;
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
	free_ingest(ingest);
	if (committed)
		return 0;
	problem_describe(problem, "stopped with data that could not be written");
	problem_hint(problem,
		     "fix the error above and start again; running programs will send theirs anew");
	return -EIO;
}

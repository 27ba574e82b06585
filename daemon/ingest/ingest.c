#include <errno.h>
#include <stdlib.h>

#include "daemon/core/listener.h"
#include "daemon/ingest/internal.h"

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

bool ingest_drain(struct ingest *ingest)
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

static void free_ingest(struct ingest *ingest)
{
	ingest->stopping = true;
	while (!TAILQ_EMPTY(&ingest->connections))
		connection_close(TAILQ_FIRST(&ingest->connections));
	if (ingest->listener)
		evconnlistener_free(ingest->listener);
	processes_stop(ingest);
	commit_free(ingest);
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
	TAILQ_INIT(&ingest->connections);
	ingest->descriptor_budget = limits_descriptor_budget();
	ingest->catalog = catalog_new();
	ingest->records = calloc(WIRE_MAX_RECORDS + 1, sizeof *ingest->records);
	ingest->listener = evconnlistener_new(daemon->base, on_accept, ingest,
					      LEV_OPT_CLOSE_ON_EXEC, 0, listening_fd);
	if (!commit_start(ingest) || !ingest->listener || !ingest->records ||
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
		drained = ingest_drain(ingest);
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

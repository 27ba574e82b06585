#include "daemon/ingest/connection.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "daemon/core/counters.h"
#include "daemon/core/log.h"
#include "daemon/core/timer.h"
#include "daemon/ingest/tables.h"

#define READ_BYTES ((size_t)120 << 10)
#define FDS_PER_READ 16
#define MAX_UNCLAIMED_FDS 64
/* The connection, its two events, and their places in the heap and in libevent's table. */
#define CONNECTION_BYTES (sizeof(struct connection) + 512)

/* What one read came to. */
enum {
	READ_CLOSED = -1,
	READ_NOTHING = 0,
};

static const struct account *update_account(struct connection *connection)
{
	const struct session *session = &connection->session;

	limits_set_account(session->ingest, &connection->account,
			   CONNECTION_BYTES + connection->input.capacity + session_bytes(session),
			   1 + session_descriptors(session));
	return &connection->account;
}

void connection_close(struct connection *connection)
{
	TAILQ_REMOVE(&connection->session.ingest->connections, connection, link);
	limits_close_account(connection->session.ingest, &connection->account);
	counters.connections--;
	session_free(&connection->session);
	event_free_if_any(connection->readable);
	event_free_if_any(connection->writable);
	close(connection->fd);
	buf_free(&connection->input);
	free(connection);
}

/* Returns whether all is sent. An error closes nothing: the peer's data may still be unread. */
static bool send_output(struct connection *connection)
{
	struct buf *output = &connection->session.replies;
	ssize_t sent =
		output->size ? send(connection->fd, output->data, output->size, MSG_NOSIGNAL) : 0;

	if (sent < 0 && errno != EAGAIN && errno != EINTR)
		sent = (ssize_t)output->size;
	buf_drop_front(output, (size_t)MAX(sent, 0));
	if (output->size)
		event_add(connection->writable, NULL);
	return !output->size;
}

/* A reply is made only after the last one is sent, so a peer that never reads costs no memory. */
void connection_reply(struct connection *connection)
{
	const struct process_item *process = connection->session.process;
	struct buf *output = &connection->session.replies;

	while (send_output(connection)) {
		if (process && process->committed_batch > connection->session.acknowledged) {
			wire_put_numbers(output, WIRE_ACK,
					 &(uint64_t){(uint64_t)process->committed_batch}, 1);
			if (buf_settle(output, 0))
				connection->session.acknowledged = process->committed_batch;
		} else if (connection->syncs_waiting &&
			   connection->session.ingest->commits_done >= connection->sync_commit) {
			wire_put_numbers(output, WIRE_SYNCED, NULL, 0);
			connection->syncs_waiting -= buf_settle(output, 0);
		}
		if (!output->size)
			break;
	}
	if (connection->session.syncs_asked && !connection->syncs_waiting)
		event_active(connection->session.ingest->barrier, 0, 0);
	if (connection->session.wants_signs &&
	    !evtimer_pending(connection->session.ingest->sign_timer, NULL))
		timer_set(connection->session.ingest->sign_timer, SECOND_MS);
}

static void reject(struct connection *connection, const char *why)
{
	size_t start = connection->session.replies.size;

	counters.bad_messages++;
	log_limited("closing the connection of pid %d, uid %u: %s", connection->session.peer.pid,
		    connection->session.peer.uid, why);
	wire_put_error(&connection->session.replies, why);
	buf_settle(&connection->session.replies, start);
	send_output(connection);
	connection_close(connection);
}

static void keep_descriptors(struct connection *connection, struct msghdr *message)
{
	struct buf *unclaimed = &connection->session.unclaimed_fds;

	for (struct cmsghdr *header = CMSG_FIRSTHDR(message); header;
	     header = CMSG_NXTHDR(message, header)) {
		if (header->cmsg_level != SOL_SOCKET || header->cmsg_type != SCM_RIGHTS)
			continue;
		for (size_t at = 0; CMSG_LEN(at) < header->cmsg_len; at += sizeof(int)) {
			int fd;

			memcpy(&fd, CMSG_DATA(header) + at, sizeof fd);
			if (BUF_COUNT(unclaimed, int) >= MAX_UNCLAIMED_FDS ||
			    !limits_have_descriptor(connection->session.ingest,
						    update_account(connection)) ||
			    !buf_push(unclaimed, &fd, sizeof fd)) {
				counters.files_refused++;
				close(fd);
			}
		}
	}
}

static ssize_t receive(struct connection *connection)
{
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(FDS_PER_READ * sizeof(int))];
	} control;
	struct iovec data = {connection->session.ingest->input.data, READ_BYTES};
	struct msghdr message = {.msg_iov = &data,
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = sizeof control};
	ssize_t size = recvmsg(connection->fd, &message, MSG_CMSG_CLOEXEC);

	if (size > 0) {
		counters.bytes_received += size;
		keep_descriptors(connection, &message);
	}
	return size;
}

/* Keeps the start of a message that is not whole, in no more memory than it needs. */
static bool keep_rest(struct buf *input, struct cursor rest)
{
	struct buf kept = {0};

	if (rest.at == input->data)
		return true;
	buf_put(&kept, rest.at, rest.left);
	buf_free(input);
	*input = kept;
	return !kept.failed;
}

static const char *pass_on_table(struct session *session)
{
	int fd = session->offered_table;
	const char *wrong = fd < 0 ? NULL : tables_adopt(session->ingest, fd, &session->peer);

	if (session->offered_rollup >= 0)
		tables_adopt_rollup(session->ingest, session->process, session->offered_rollup);
	if (session->wants_reading && session->process)
		tables_hurry(session->ingest, session->process);
	session->offered_table = session->offered_rollup = -1;
	session->wants_reading = false;
	return wrong;
}

static const char *handle_input(struct connection *connection, struct slice received)
{
	struct buf *input = &connection->input;
	int64_t bytes_before = connection->account.user->bytes;
	struct cursor in = cursor_over(received);
	const char *wrong;

	if (input->size) {
		if (!buf_push(input, received.data, received.size))
			return "out of memory";
		in = cursor_over((struct slice){input->data, input->size});
	}
	if ((wrong = session_handle(&connection->session, &in)) ||
	    (wrong = pass_on_table(&connection->session)))
		return wrong;
	if (!keep_rest(input, in))
		return "out of memory";
	return limits_check_memory(connection->session.ingest, update_account(connection),
				   bytes_before);
}

/* Returns the number of bytes read, READ_NOTHING or READ_CLOSED. */
static ssize_t read_once(struct connection *connection)
{
	struct buf *shared = &connection->session.ingest->input;
	const char *wrong = NULL;
	ssize_t size;

	if (!buf_reserve(shared, READ_BYTES)) {
		buf_free(shared);
		reject(connection, "out of memory");
		return READ_CLOSED;
	}
	size = receive(connection);
	if (size > 0) {
		wrong = handle_input(connection, (struct slice){shared->data, (size_t)size});
	} else if (size < 0 && (errno == EAGAIN || errno == EINTR)) {
		size = READ_NOTHING;
	} else if (connection->session.ingest->stopping) {
		return READ_NOTHING; /* it stays open for its last acknowledgement */
	} else if (connection->input.size) {
		wrong = "the connection ended in the middle of a message";
	} else {
		connection_close(connection);
		return READ_CLOSED;
	}
	if (wrong) {
		reject(connection, wrong);
		return READ_CLOSED;
	}
	connection_reply(connection);
	return size;
}

void connection_drain(struct connection *connection)
{
	int waiting = 0;
	ssize_t size;

	/* One extra read finds out whether the peer has closed the connection. */
	ioctl(connection->fd, FIONREAD, &waiting);
	while (waiting >= 0 && (size = read_once(connection)) > 0)
		waiting -= (int)size;
}

static void on_readable(evutil_socket_t fd UNUSED, short events UNUSED, void *argument)
{
	struct connection *connection = argument;

	/* After a pause they are read in this order, so a busy one cannot starve the others. */
	TAILQ_REMOVE(&connection->session.ingest->connections, connection, link);
	TAILQ_INSERT_TAIL(&connection->session.ingest->connections, connection, link);
	read_once(connection);
}

static void on_writable(evutil_socket_t fd UNUSED, short events UNUSED, void *connection)
{
	connection_reply(connection);
}

static struct connection *new_connection(struct ingest *ingest, int fd, const struct ucred *peer)
{
	struct connection *connection = calloc(1, sizeof *connection);
	struct ucred asked;
	socklen_t size = sizeof asked;

	if (!peer && getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &asked, &size) == 0)
		peer = &asked;
	if (!connection || !peer || !limits_open_account(ingest, &connection->account, peer->uid)) {
		free(connection);
		return NULL;
	}
	connection->fd = fd;
	session_init(&connection->session, ingest, peer);
	TAILQ_INSERT_TAIL(&ingest->connections, connection, link);
	counters.connections++;
	counters.connections_accepted++;
	return connection;
}

void connection_open(struct ingest *ingest, int fd, const struct ucred *peer)
{
	struct connection *connection = new_connection(ingest, fd, peer);
	struct event_base *base = ingest->daemon->base;
	const char *wrong;

	if (!connection) {
		close(fd);
		return;
	}
	connection->readable = event_new(base, fd, EV_READ | EV_PERSIST, on_readable, connection);
	connection->writable = event_new(base, fd, EV_WRITE, on_writable, connection);
	if (!connection->readable || !connection->writable ||
	    (!ingest->paused && event_add(connection->readable, NULL) < 0))
		connection_close(connection);
	else if ((wrong = limits_admit_sender(ingest, update_account(connection))))
		reject(connection, wrong);
}

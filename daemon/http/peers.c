#include "daemon/http/peers.h"

#include <assert.h>
#include <event2/buffer.h>
#include <event2/bufferevent_ssl.h>
#include <stdlib.h>

#include "daemon/core/counters.h"
#include "daemon/core/log.h"
#include "daemon/core/timer.h"
#include "proto/fleet/batch.h"

#define MAX_PEERS 4096
#define MAX_HEAD_BYTES ((size_t)16 << 10)
#define STRANGER_BODY_BYTES (32 * KIBIBYTE)
#define STRANGER_TIMEOUT_SECONDS 10
/* libevent's timeout also runs while a reply is being made, so this is longer than that takes. */
#define TIMEOUT_SECONDS 120
#define AUTHORIZATION "\nAuthorization:"

struct peer {
	TAILQ_ENTRY(peer) link;
	struct peers *peers;
	struct bufferevent *stream;
	struct evhttp_connection *connection;
	struct evbuffer_cb_entry *watcher;
	struct buf head;
	bool has_head, is_known;
};

struct listed_peer {
	struct evhttp_connection *key;
	struct peer *peer;
};

static void make_known(struct peer *peer)
{
	if (peer->is_known)
		return;
	TAILQ_REMOVE(&peer->peers->strangers, peer, link);
	peer->is_known = true;
	evhttp_connection_set_timeout(peer->connection, TIMEOUT_SECONDS);
}

static void read_head(struct peer *peer, char *head)
{
	char *value = strcasestr(head, AUTHORIZATION);

	if (!value)
		return;
	value += strlen(AUTHORIZATION);
	value += strspn(value, " ");
	value[strcspn(value, "\r\n")] = '\0';
	if (access_right(peer->peers->access, value) != RIGHT_WRITE)
		return;
	make_known(peer);
	evhttp_connection_set_max_body_size(peer->connection, FLEET_MAX_BODY_BYTES);
}

/* Sees the bytes before libevent's parser does, so that a write token can raise the body limit. */
static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *argument)
{
	struct peer *peer = argument;
	size_t size = MIN(change->n_added, MAX_HEAD_BYTES - peer->head.size);
	struct evbuffer_ptr start;
	char *head, *end;

	if (peer->has_head || !size || !buf_reserve(&peer->head, size) ||
	    evbuffer_ptr_set(input, &start, evbuffer_get_length(input) - change->n_added,
			     EVBUFFER_PTR_SET) < 0 ||
	    evbuffer_copyout_from(input, &start, peer->head.data + peer->head.size, size) < 0)
		return;
	peer->head.size += size;
	head = (char *)buf_text(&peer->head);
	if (!(end = strstr(head, "\r\n\r\n")))
		return;
	*end = '\0';
	read_head(peer, head);
	peer->has_head = true;
	buf_free(&peer->head);
}

static void on_close(struct evhttp_connection *connection, void *argument)
{
	struct peer *peer = argument;
	struct peers *peers = peer->peers;

	if (!peer->is_known)
		TAILQ_REMOVE(&peers->strangers, peer, link);
	evhttp_connection_set_closecb(connection, NULL, NULL);
	evbuffer_remove_cb_entry(bufferevent_get_input(peer->stream), peer->watcher);
	table_remove(&peers->by_connection, table_find(&peers->by_connection, &connection));
	buf_free(&peer->head);
	free(peer);
}

static bool enlist(struct peer *peer)
{
	struct evbuffer *input = bufferevent_get_input(peer->stream);
	struct peers *peers = peer->peers;
	struct listed_peer *listed;

	if (!(peer->watcher = evbuffer_add_cb(input, on_input, peer)))
		return false;
	if (!(listed = table_insert(&peers->by_connection, &peer->connection, NULL))) {
		evbuffer_remove_cb_entry(input, peer->watcher);
		return false;
	}
	listed->peer = peer;
	TAILQ_INSERT_TAIL(&peers->strangers, peer, link);
	evhttp_connection_set_closecb(peer->connection, on_close, peer);
	if (peers->by_connection.count > MAX_PEERS) {
		counters.limit_connections++;
		log_limited(
			"there are 4096 TCP connections; closing the oldest that has shown no token");
		assert(!TAILQ_EMPTY(&peers->strangers)); /* the new one has shown no token yet */
		evhttp_connection_free(TAILQ_FIRST(&peers->strangers)->connection);
	}
	return true;
}

/*
 * libevent makes the connection only after new_stream has returned, so this runs just afterwards.
 * It finds the connection as the argument of the stream's callbacks.
 */
static void on_arrived(evutil_socket_t fd UNUSED, short events UNUSED, void *argument)
{
	struct peers *peers = argument;
	struct peer *peer;

	for (struct peer *next = TAILQ_FIRST(&peers->arriving); (peer = next);) {
		struct bufferevent *stream = peer->stream;
		void *connection;

		next = TAILQ_NEXT(peer, link);
		TAILQ_REMOVE(&peers->arriving, peer, link);
		bufferevent_getcb(stream, NULL, NULL, NULL, &connection);
		if (!(peer->connection = connection) || !enlist(peer)) {
			if (connection)
				evhttp_connection_free(connection);
			free(peer);
		}
		bufferevent_decref(stream);
	}
}

static struct bufferevent *new_stream(struct event_base *base, void *argument)
{
	struct peers *peers = argument;
	SSL *session = peers->access->tls ? SSL_new(peers->access->tls) : NULL;
	struct peer *peer = peers->access->tls && !session ? NULL : calloc(1, sizeof *peer);
	struct bufferevent *stream = NULL;

	if (peer && session)
		stream = bufferevent_openssl_socket_new(
			base, -1, session, BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE);
	else if (peer)
		stream = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
	else
		SSL_free(session);
	if (!stream) {
		free(peer);
		return NULL;
	}
	if (session)
		bufferevent_openssl_set_allow_dirty_shutdown(stream, 1);
	*peer = (struct peer){.peers = peers, .stream = stream};
	bufferevent_incref(stream);
	TAILQ_INSERT_TAIL(&peers->arriving, peer, link);
	event_active(peers->arrived, 0, 0);
	return stream;
}

bool peers_start(struct peers *peers, struct event_base *base, struct evhttp *http,
		 const struct access *access)
{
	*peers = (struct peers){.access = access,
				.by_connection = TABLE_OF(struct listed_peer),
				.arrived = evtimer_new(base, on_arrived, peers)};
	TAILQ_INIT(&peers->arriving);
	TAILQ_INIT(&peers->strangers);
	evhttp_set_bevcb(http, new_stream, peers);
	evhttp_set_max_headers_size(http, MAX_HEAD_BYTES);
	evhttp_set_max_body_size(http, STRANGER_BODY_BYTES);
	evhttp_set_timeout(http, STRANGER_TIMEOUT_SECONDS);
	return peers->arrived;
}

void peers_stop(struct peers *peers)
{
	if (peers->arrived)
		on_arrived(-1, 0, peers);
	event_free_if_any(peers->arrived);
	table_free(&peers->by_connection);
}

bool peers_note_request(struct peers *peers, struct evhttp_request *request, enum right right)
{
	struct evhttp_connection *connection = evhttp_request_get_connection(request);
	const struct listed_peer *listed = table_find(&peers->by_connection, &connection);

	if (!listed)
		return false;
	if (right != RIGHT_NONE)
		make_known(listed->peer);
	/* Hosts keep their connections between batches only while that leaves room for others. */
	if (peers->by_connection.count > MAX_PEERS / 2)
		evhttp_add_header(evhttp_request_get_output_headers(request), "Connection",
				  "close");
	listed->peer->has_head = false;
	buf_free(&listed->peer->head);
	return true;
}

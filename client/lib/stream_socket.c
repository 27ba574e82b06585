/* A stream's connection to the daemon. */
#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>

#include "client/lib/stream_internal.h"
#include "proto/base/clock.h"
#include "proto/transport/descriptors.h"
#include "proto/transport/mapping.h"

#define RETRY_MS 25
#define RETRY_AFTER_REFUSAL_MS (10 * SECOND_MS)
/* What fits in the socket reaches a busy daemon even after the process has gone. */
#define SOCKET_BUFFER_BYTES (1 << 20)
#define READ_BYTES 1024
#define KEPT_QUEUE_BYTES ((size_t)64 << 10)

static void disconnect(struct stream *stream, int error)
{
	own_fd_close(&stream->socket);
	stream->error = error;
	stream->definitions_sent = stream->files_sent = 0;
	stream->queue_sent = stream->queue_promised = 0;
	buf_truncate(&stream->input, 0);
}

void stream_release(struct stream *stream)
{
	disconnect(stream, 0);
	for (size_t i = 0; i < BUF_COUNT(&stream->files, struct stream_file); i++)
		own_fd_close(&BUF_ITEMS(&stream->files, struct stream_file)[i].fd);
}

static void try_to_connect(struct stream *stream)
{
	int64_t now_ms = monotonic_ms();

	if (now_ms < stream->retry_ms)
		return;
	disconnect(stream, 0);
	for (size_t i = 0; i < stream->places.count; i++) {
		const struct sockaddr_un *address = &stream->places.addresses[i];
		int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

		setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){SOCKET_BUFFER_BYTES}, sizeof(int));
		stream->socket = own_fd_adopt(fd, stream->descriptor_floor);
		if (stream->socket.held &&
		    connect(stream->socket.number, (const void *)address, sizeof *address) == 0)
			return;
		disconnect(stream, errno);
	}
	stream->retry_ms = now_ms + RETRY_MS;
}

/* Returns 0 or an errno. */
static int handle_reply(struct stream *stream, const struct wire_message *message)
{
	struct cursor in = cursor_over(message->payload);
	struct slice text;
	int64_t number;

	if (message->type == WIRE_ERROR) {
		text = cursor_sized(&in);
		snprintf(stream->refusal, sizeof stream->refusal, "%.*s", (int)text.size,
			 text.data);
		stream->retry_ms = monotonic_ms() + RETRY_AFTER_REFUSAL_MS;
		return EPROTO;
	}
	if (message->type == WIRE_WELCOME)
		cursor_varint(&in); /* the version */
	else if (message->type != WIRE_ACK)
		return message->type == WIRE_SYNCED || message->type >= WIRE_FIRST_OPTIONAL
			       ? 0
			       : EPROTO;
	number = saturate(cursor_varint(&in));
	if (in.failed || number > stream->last_number)
		return EPROTO;
	stream->acknowledged = MAX(stream->acknowledged, number);
	stream->refusal[0] = '\0';
	return 0;
}

static int read_replies(struct stream *stream)
{
	struct buf *input = &stream->input;

	while (buf_reserve(input, READ_BYTES)) {
		ssize_t size =
			recv(stream->socket.number, input->data + input->size, READ_BYTES, 0);
		struct wire_message message;
		struct cursor in;
		int found, error;

		if (size <= 0)
			return !size ? ECONNRESET : errno == EAGAIN || errno == EINTR ? 0 : errno;
		input->size += (size_t)size;
		stream->progress += (size_t)size;
		in = cursor_over((struct slice){input->data, input->size});
		while ((found = wire_next_message(&in, &message)) > 0)
			if ((error = handle_reply(stream, &message)))
				return error;
		if (found < 0)
			return EPROTO;
		buf_drop_front(input, input->size - in.left);
	}
	return ENOMEM;
}

static ssize_t send_part(struct stream *stream, const struct buf *from, size_t start, size_t end,
			 int fd)
{
	return send_with_descriptor(stream->socket.number,
				    (struct slice){from->data + start, end - start}, fd);
}

static ssize_t send_with_file(struct stream *stream, struct stream_file *file, size_t end)
{
	int fd = own_fd_get(&file->fd);
	int reopened = -1, error;
	ssize_t sent;

	if (fd < 0) {
		reopened = mapping_open((const char *)stream->file_paths.data + file->path_offset);
		if (reopened >= 0 && own_fd_is_same_file(&file->fd, reopened))
			fd = reopened;
	}
	sent = send_part(stream, &stream->definitions, file->offset, end, fd);
	/* Too many descriptors are in flight. The profile matters more than its symbols. */
	if (sent < 0 && errno == ETOOMANYREFS)
		sent = send_part(stream, &stream->definitions, file->offset, end, -1);
	error = errno;
	if (reopened >= 0)
		close(reopened);
	errno = error;
	return sent;
}

/* Sends up to the next message that carries a descriptor. */
static ssize_t send_definitions(struct stream *stream)
{
	struct stream_file *files = BUF_ITEMS(&stream->files, struct stream_file);
	size_t count = BUF_COUNT(&stream->files, struct stream_file);
	size_t start = stream->definitions_sent, next = stream->files_sent;
	bool with_file = next < count && files[next].offset == start;
	size_t end = next + with_file < count ? files[next + with_file].offset
					      : stream->definitions.size;
	ssize_t sent;

	if (with_file)
		sent = send_with_file(stream, &files[next], end);
	else
		sent = send_part(stream, &stream->definitions, start, end, -1);
	if (sent > 0) {
		stream->definitions_sent += (size_t)sent;
		stream->files_sent += with_file;
	}
	return sent;
}

static int write_pending(struct stream *stream)
{
	for (;;) {
		ssize_t sent;

		if (stream->queue_sent < stream->queue_promised) {
			sent = send_part(stream, &stream->queue, stream->queue_sent,
					 stream->queue_promised, -1);
			stream->queue_sent += (size_t)MAX(sent, 0);
		} else if (stream->definitions_sent < stream->definitions.size) {
			sent = send_definitions(stream);
		} else if (stream->queue_promised < stream->queue.size) {
			stream->queue_promised = stream->queue.size;
			continue;
		} else if (stream->wants_commit) {
			static const uint8_t sync[WIRE_HEADER_SIZE] = {0, 0, 0, 0, WIRE_SYNC};

			sent = send_with_descriptor(stream->socket.number,
						    (struct slice){sync, sizeof sync}, -1);
			stream->wants_commit = sent < 0;
		} else {
			return 0;
		}
		if (sent < 0)
			return errno == EAGAIN || errno == EINTR ? 0 : errno;
		stream->progress += (size_t)sent;
	}
}

/* A batch that is partly sent stays, so that the connection is left at a message's end. */
static void drop_acknowledged(struct stream *stream)
{
	size_t droppable = stream->queue_promised ? stream->queue_sent : stream->queue.size;
	struct cursor in = cursor_over((struct slice){stream->queue.data, droppable});
	struct wire_message message;
	struct wire_batch batch;
	size_t dropped = 0;

	while (wire_next_message(&in, &message) > 0 && !wire_get_batch(message.payload, &batch) &&
	       batch.number <= stream->acknowledged)
		dropped = droppable - in.left;
	buf_drop_front(&stream->queue, dropped);
	if (stream->queue_promised) {
		stream->queue_sent -= dropped;
		stream->queue_promised -= dropped;
	}
	if (!stream->queue.size && stream->queue.capacity > KEPT_QUEUE_BYTES)
		buf_free(&stream->queue);
}

void stream_pump(struct stream *stream)
{
	int error;

	/* Reading first finds a daemon that has gone, in time to try its successor. */
	if (own_fd_get(&stream->socket) >= 0 && (error = read_replies(stream)))
		disconnect(stream, error);
	if (!stream->socket.held)
		try_to_connect(stream);
	if (stream->socket.held && (error = write_pending(stream))) {
		/* The daemon may have said why before it hung up. */
		disconnect(stream, read_replies(stream) == EPROTO ? EPROTO : error);
		stream->retry_ms = MAX(stream->retry_ms, monotonic_ms() + RETRY_MS);
	}
	drop_acknowledged(stream);
}

bool stream_has_reached(const struct stream *stream, enum stream_goal goal)
{
	return stream->acknowledged >= stream->last_number ||
	       (goal == STREAM_SENT && stream->queue_sent == stream->queue.size);
}

struct pollfd stream_events(const struct stream *stream)
{
	return (struct pollfd){stream->socket.held ? stream->socket.number : -1,
			       stream_has_reached(stream, STREAM_SENT) ? POLLIN : POLLIN | POLLOUT,
			       0};
}

bool stream_wait(struct stream *stream, enum stream_goal goal, int64_t stall_ms, int64_t limit_ms)
{
	int64_t start_ms = monotonic_ms(), moved_ms = start_ms;

	for (;;) {
		uint64_t progress = stream->progress;
		struct pollfd wanted;
		int64_t now_ms, left_ms;

		stream_pump(stream);
		if (stream_has_reached(stream, goal))
			return true;
		now_ms = monotonic_ms();
		if (stream->progress != progress)
			moved_ms = now_ms;
		left_ms = MIN(stall_ms - (now_ms - moved_ms), limit_ms - (now_ms - start_ms));
		if (left_ms <= 0 || stream->error == EPROTO)
			return false;
		wanted = stream_events(stream);
		if (wanted.fd < 0)
			left_ms = MIN(left_ms, RETRY_MS);
		poll(&wanted, 1, (int)MIN(left_ms, INT_MAX));
	}
}

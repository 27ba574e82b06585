#include "client/runtime/report/link.h"

#include <poll.h>

#include "client/lib/own_fd.h"
#include "client/runtime/core/settings.h"
#include "proto/base/clock.h"
#include "proto/transport/descriptors.h"

/* What fits in the socket reaches a busy daemon even after the process has gone. */
#define SOCKET_BUFFER_BYTES (1 << 20)
#define REPLY_BYTES 1024

bool link_open(struct link *link, bool patient)
{
	*link = (struct link){.deadline_ms = patient ? monotonic_ms() + EXIT_LIMIT_MS : 0};
	link->fd = own_fd_above_standard(
		socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
	link->error = errno;
	for (; link->fd >= 0 && link->place < settings.places.count; link->place++) {
		const struct sockaddr_un *address = &settings.places.addresses[link->place];

		if (connect(link->fd, (const void *)address, sizeof *address) == 0) {
			setsockopt(link->fd, SOL_SOCKET, SO_SNDBUF, &(int){SOCKET_BUFFER_BYTES},
				   sizeof(int));
			link->error = 0;
			return true;
		}
		/* That a daemon is there but does not answer is the more useful error. */
		if (!link->place || errno != ENOENT)
			link->error = errno;
	}
	link_close(link);
	return false;
}

void link_close(struct link *link)
{
	if (link->fd >= 0)
		close(link->fd);
	link->fd = -1;
	buf_free(&link->output);
}

struct socket_identity link_identity(size_t place)
{
	struct stat status;

	if (stat(settings.places.addresses[place].sun_path, &status) < 0)
		return (struct socket_identity){0};
	return (struct socket_identity){status.st_ino, status.st_mtim};
}

static bool await_room(const struct link *link)
{
	int64_t left_ms = MIN(link->deadline_ms - monotonic_ms(), EXIT_STALL_MS);

	return left_ms > 0 && poll(&(struct pollfd){link->fd, POLLOUT, 0}, 1, (int)left_ms) > 0;
}

bool link_send(struct link *link, int fd)
{
	struct cursor left = cursor_over((struct slice){link->output.data, link->output.size});

	if (link->output.failed && !link->error)
		link->error = ENOMEM;
	while (left.left && !link->error) {
		ssize_t sent =
			send_with_descriptor(link->fd, (struct slice){left.at, left.left}, fd);

		if (sent > 0)
			cursor_take(&left, (size_t)sent);
		/* With too many descriptors in flight, the daemon goes without this one. */
		if (sent > 0 || (errno == ETOOMANYREFS && fd >= 0))
			fd = -1;
		else if (errno != EAGAIN || !await_room(link))
			link->error = errno;
	}
	buf_truncate(&link->output, 0);
	return !link->error;
}

bool link_say(struct link *link, enum wire_type type, int fd)
{
	wire_put_numbers(&link->output, type, NULL, 0);
	return link_send(link, fd);
}

/* Returns whether SYNCED is among the replies so far. */
static bool read_replies(struct link *link, struct buf *input)
{
	ssize_t size = buf_reserve(input, REPLY_BYTES)
			       ? recv(link->fd, input->data + input->size, REPLY_BYTES, 0)
			       : 0;
	struct wire_message message;
	bool is_synced = false;
	struct cursor in;

	if (size <= 0) {
		link->error = ECONNRESET;
		return false;
	}
	input->size += (size_t)size;
	in = cursor_over((struct slice){input->data, input->size});
	while (wire_next_message(&in, &message) > 0)
		is_synced |= message.type == WIRE_SYNCED;
	buf_drop_front(input, input->size - in.left);
	return is_synced;
}

bool link_await(struct link *link, bool (*is_enough)(bool is_synced))
{
	struct buf input = {0};
	bool is_synced = false;
	int64_t deadline_ms = monotonic_ms() + EXIT_STALL_MS;

	/* No event tells of a receipt in the table, so this looks each millisecond. */
	while (!link->error && !is_enough(is_synced)) {
		if (monotonic_ms() >= deadline_ms)
			link->error = ETIMEDOUT;
		else if (poll(&(struct pollfd){link->fd, POLLIN, 0}, 1, 1) > 0)
			is_synced |= read_replies(link, &input);
	}
	buf_free(&input);
	return is_enough(is_synced);
}

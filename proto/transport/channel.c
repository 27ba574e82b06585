#include "proto/transport/channel.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "proto/base/clock.h"
#include "proto/transport/descriptors.h"

#define PATIENCE_MS (10 * SECOND_MS)
#define CANCEL_POLL_MS 50
#define READ_BYTES ((size_t)16 << 10)

static void give_up(struct channel *channel, int error, const char *why, struct slice detail)
{
	if (channel->error)
		return;
	channel->error = error;
	problem_describe(&channel->problem, "%s%.*s", why, (int)detail.size,
			 detail.size ? (const char *)detail.data : "");
	problem_hint(&channel->problem,
		     "see 'memprofctl status', then import again; what was stored counts once");
}

static void handle_reply(struct channel *channel, const struct wire_message *reply)
{
	struct cursor in = cursor_over(reply->payload);
	struct channel_skip skip;

	channel->synced |= reply->type == WIRE_SYNCED;
	if (reply->type == WIRE_ERROR)
		give_up(channel, -EPROTO, "the daemon refused it: ", cursor_sized(&in));
	if (reply->type != WIRE_SKIPPED)
		return;
	skip.batch = cursor_varint(&in);
	skip.reason = cursor_varint(&in);
	if (!buf_push(&channel->skipped, &skip, sizeof skip))
		give_up(channel, -ENOMEM, "out of memory", (struct slice){0});
}

static void read_replies(struct channel *channel)
{
	struct buf *input = &channel->input;
	struct wire_message reply;
	struct cursor in;
	ssize_t size = buf_reserve(input, READ_BYTES) ? recv(channel->fd, input->data + input->size,
							     READ_BYTES, MSG_DONTWAIT)
						      : 0;

	if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR))
		give_up(channel, -EPIPE, "the daemon closed the connection", (struct slice){0});
	input->size += (size_t)MAX(size, 0);
	in = cursor_over((struct slice){input->data, input->size});
	while (wire_next_message(&in, &reply) > 0)
		handle_reply(channel, &reply);
	buf_drop_front(input, input->size - in.left);
}

/* Takes in replies, until there is one or the socket is ready for `events`. */
static void await(struct channel *channel, short events)
{
	int64_t deadline_ms = monotonic_ms() + PATIENCE_MS;
	struct pollfd wanted = {channel->fd, (short)(events | POLLIN), 0};

	while (!channel->error && poll(&wanted, 1, CANCEL_POLL_MS) <= 0)
		if (monotonic_ms() > deadline_ms || (channel->cancelled && *channel->cancelled))
			give_up(channel, -ETIMEDOUT,
				"the daemon has not confirmed that it is stored",
				(struct slice){0});
	if (wanted.revents & ~POLLOUT)
		read_replies(channel);
}

static bool send_output(struct channel *channel, int fd)
{
	struct cursor left =
		cursor_over((struct slice){channel->output.data, channel->output.size});

	if (channel->output.failed)
		give_up(channel, -ENOMEM, "out of memory", (struct slice){0});
	while (left.left && (await(channel, POLLOUT), !channel->error)) {
		ssize_t sent =
			send_with_descriptor(channel->fd, (struct slice){left.at, left.left}, fd);

		if (sent > 0) {
			cursor_take(&left, (size_t)sent);
			fd = -1;
		} else if (errno != EAGAIN && errno != EINTR) {
			/* The daemon may have said why. */
			await(channel, 0);
		}
	}
	buf_truncate(&channel->output, 0);
	return !channel->error;
}

bool channel_flush(struct channel *channel)
{
	return send_output(channel, -1);
}

bool channel_send_file(struct channel *channel, uint64_t module, int fd)
{
	channel_flush(channel);
	wire_put_numbers(&channel->output, WIRE_FILE, &module, 1);
	return send_output(channel, fd);
}

bool channel_sync(struct channel *channel)
{
	channel->synced = false;
	wire_put_numbers(&channel->output, WIRE_SYNC, NULL, 0);
	channel_flush(channel);
	while (!channel->error && !channel->synced)
		await(channel, 0);
	return channel->synced;
}

void channel_close(struct channel *channel)
{
	close(channel->fd);
	buf_free(&channel->output);
	buf_free(&channel->input);
	buf_free(&channel->skipped);
}

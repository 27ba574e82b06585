#include "client/ctl/link/sockets.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include "proto/base/clock.h"
#include "proto/wire/wire.h"

#define STARTUP_GRACE_MS 300
#define RETRY_MS 10
/* For a daemon that says nothing, and for one that says it is working. */
#define SYNC_TIMEOUT_MS (5 * SECOND_MS)
#define SYNC_LIMIT_MS (2 * MINUTE_MS)

static int connect_to(const struct sockaddr_un *address, int64_t timeout_ms)
{
	struct timeval timeout = {timeout_ms / SECOND_MS, timeout_ms % SECOND_MS * 1000};
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), error;

	if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0 &&
	    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) == 0 &&
	    connect(fd, (const void *)address, sizeof *address) == 0)
		return fd;
	error = errno;
	if (fd >= 0)
		close(fd);
	return -error;
}

static bool is_absent(int rc)
{
	return rc == -ENOENT || rc == -ECONNREFUSED;
}

int socket_connect(const char *name, int64_t timeout_ms, struct problem *problem)
{
	int64_t deadline_ms = monotonic_ms() + STARTUP_GRACE_MS;
	struct places places;
	size_t tried = 0;
	int rc;

	if (!places_find(&places, NULL, name)) {
		problem_describe(problem, RUNTIME_DIR_VARIABLE " is too long for a socket's path");
		problem_hint(problem, "use a directory of at most 90 bytes");
		return -ENAMETOOLONG;
	}
	while (is_absent(rc = connect_to(&places.addresses[tried], timeout_ms))) {
		if (++tried < places.count)
			continue;
		if (monotonic_ms() >= deadline_ms) {
			problem_describe(problem, "no daemon is listening on %s",
					 places.addresses[0].sun_path);
			problem_hint(problem,
				     "start one with 'memprofd &', or set " RUNTIME_DIR_VARIABLE
				     " to its --runtime-dir");
			return rc;
		}
		tried = 0;
		poll(NULL, 0, RETRY_MS);
	}
	if (rc < 0) {
		problem_describe(problem, "cannot connect to %s: %s",
				 places.addresses[tried].sun_path, strerror(-rc));
		problem_hint(problem, rc == -EACCES
					      ? "add your user to the socket's group, or start a "
						"daemon of your own with 'memprofd &'"
					      : "check that memprofd is not stopped or overloaded");
	}
	return rc;
}

int socket_sync(struct problem *problem)
{
	static const uint8_t sync[] = {1, 0, 0, 0, WIRE_SYNC, WIRE_SYNC_WANTS_SIGNS};
	int64_t deadline_ms = monotonic_ms() + SYNC_LIMIT_MS;
	int fd = socket_connect(INGEST_SOCKET, SYNC_TIMEOUT_MS, problem);
	uint8_t reply[WIRE_HEADER_SIZE], type;

	if (fd < 0)
		return fd;
	type = send(fd, sync, sizeof sync, MSG_NOSIGNAL) == sizeof sync ? WIRE_WORKING : 0;
	while (type == WIRE_WORKING && monotonic_ms() < deadline_ms)
		type = recv(fd, reply, sizeof reply, MSG_WAITALL) == sizeof reply
			       ? reply[WIRE_HEADER_SIZE - 1]
			       : 0;
	close(fd);
	if (type == WIRE_SYNCED)
		return 0;
	problem_describe(problem, "the daemon has not confirmed that the profile is stored");
	problem_hint(problem, "see 'memprofctl status'");
	return -ETIMEDOUT;
}

bool socket_find_daemon(struct sockaddr_un *address)
{
	struct places places;

	if (!places_find(&places, NULL, INGEST_SOCKET))
		return false;
	for (size_t i = 0; i < places.count; i++) {
		int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
		bool answers = connect(fd, (const void *)&places.addresses[i],
				       sizeof places.addresses[i]) == 0;

		close(fd);
		*address = places.addresses[i];
		if (answers)
			return true;
	}
	return false;
}

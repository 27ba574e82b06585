#include "daemon/core/listener.h"

#include <errno.h>
#include <event2/event.h>
#include <string.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "daemon/core/counters.h"
#include "daemon/core/log.h"
#include "proto/base/text.h"
#include "proto/transport/places.h"

/* systemd passes sockets in no fixed order, so each is recognized by the last part of its path. */
static int find_passed(const char *name)
{
	for (int fd = SD_LISTEN_FDS_START + sd_listen_fds(0); --fd >= SD_LISTEN_FDS_START;) {
		struct sockaddr_un address = {0};
		socklen_t size = sizeof address - 1;

		if (sd_is_socket_unix(fd, SOCK_STREAM, 1, NULL, 0) > 0 &&
		    getsockname(fd, (void *)&address, &size) == 0 &&
		    strcmp(text_basename(address.sun_path), name) == 0 &&
		    evutil_make_socket_nonblocking(fd) == 0)
			return fd;
	}
	return -1;
}

bool listener_is_passed(const char *name)
{
	return find_passed(name) >= 0;
}

/* The directory's lock keeps a second daemon out, but systemd listens without taking it. */
static bool is_answered(const struct sockaddr_un *address)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	bool answered = connect(fd, (const void *)address, sizeof *address) == 0 || errno == EAGAIN;

	close(fd);
	return answered;
}

int listener_open(struct listener *listener, const char *directory, const char *name, mode_t mode,
		  struct problem *problem)
{
	struct sockaddr_un address;
	struct stat status;
	int fd = find_passed(name), rc;

	*listener = (struct listener){.fd = fd};
	if (fd >= 0)
		return 0;
	if (!places_address(&address, directory, name)) {
		problem_describe(problem, "%.300s is too long a path for a socket", directory);
		problem_hint(problem, "pass a --runtime-dir of at most 90 bytes");
		return -ENAMETOOLONG;
	}
	if (is_answered(&address)) {
		problem_describe(problem, "%s is in use", address.sun_path);
		problem_hint(problem, "use the running service, or pass another --state-dir and "
				      "--runtime-dir");
		return -EBUSY;
	}
	if (lstat(address.sun_path, &status) == 0 && S_ISSOCK(status.st_mode))
		unlink(address.sun_path);
	fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd >= 0 && bind(fd, (const void *)&address, sizeof address) == 0 &&
	    chmod(address.sun_path, mode) == 0 && listen(fd, LISTENER_BACKLOG) == 0) {
		listener->fd = fd;
		memcpy(listener->own_path, address.sun_path, sizeof listener->own_path);
		return 0;
	}
	rc = -errno;
	if (fd >= 0)
		close(fd);
	problem_describe(problem, "cannot listen on %s: %s", address.sun_path, strerror(-rc));
	problem_hint(problem, "remove what is in the way, or pass another --runtime-dir");
	return rc;
}

void listener_unlink(struct listener *listener)
{
	if (listener->own_path[0])
		unlink(listener->own_path);
	listener->own_path[0] = '\0';
}

void listener_close(struct listener *listener)
{
	listener_unlink(listener);
	close(listener->fd);
}

static void resume(evutil_socket_t fd UNUSED, short events UNUSED, void *listener)
{
	evconnlistener_enable(listener);
}

void listener_pause(struct evconnlistener *listener, void *argument UNUSED)
{
	const struct timeval pause = {.tv_usec = 200000};

	counters.accept_pauses++;
	log_limited("cannot accept a connection: %s; trying again shortly", strerror(errno));
	if (event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, resume, listener,
			    &pause) == 0)
		evconnlistener_disable(listener);
}

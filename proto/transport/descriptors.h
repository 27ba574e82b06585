/* The one way in which a descriptor is sent over the ingest socket. */
#pragma once

#include <string.h>
#include <sys/socket.h>

#include "proto/base/cursor.h"

/*
 * As send, but it never blocks or raises SIGPIPE. Unless `fd` is -1, it goes with the first byte.
 */
static inline ssize_t send_with_descriptor(int socket, struct slice bytes, int fd)
{
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(sizeof fd)];
	} control = {.space = {0}};
	struct iovec data = {(void *)bytes.data, bytes.size};
	struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1};

	if (fd >= 0) {
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		control.header.cmsg_len = CMSG_LEN(sizeof fd);
		memcpy(control.space + CMSG_LEN(0), &fd, sizeof fd);
		message.msg_control = &control;
		message.msg_controllen = sizeof control;
	}
	return sendmsg(socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

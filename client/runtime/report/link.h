/* One short connection to the daemon. The first failure sticks, and later calls do nothing. */
#pragma once

#include <sys/stat.h>

#include "client/runtime/arch/attributes.h"
#include "proto/wire/wire.h"

/* How long a daemon that takes nothing may delay an exit, and how long a slow one may. */
#define EXIT_STALL_MS 200
#define EXIT_LIMIT_MS (5 * SECOND_MS)

/* Tells one daemon's socket from its successor's. All zeros: there is none. */
struct socket_identity {
	ino_t inode;
	struct timespec created;
};

struct link {
	int fd;
	int error;	     /* an errno */
	size_t place;	     /* which of the settings' places has answered */
	int64_t deadline_ms; /* 0: it never waits */
	struct buf output;
};

/* Only a link that is `patient` ever waits. */
bool link_open(struct link *link, bool patient);
void link_close(struct link *link);

struct socket_identity link_identity(size_t place);

/* Sends `output`, with a descriptor unless that is -1. Returns whether all is well so far. */
bool link_send(struct link *link, int fd);

/* Sends a message without a payload. */
bool link_say(struct link *link, enum wire_type type, int fd);

/* Waits briefly until `is_enough`, which is told whether SYNCED has come. Returns whether it is. */
bool link_await(struct link *link, bool (*is_enough)(bool is_synced));

/* What the stages of the daemon share. */
#pragma once

#include <event2/event.h>
#include <limits.h>

#include "daemon/core/config.h"

struct daemon {
	const struct config *config;
	char database_path[PATH_MAX];
	int64_t started_ms;
	/* With --file, reports read these. There is then no writer and no symbolizer. */
	const struct profile_file *file, *base_file;
	struct event_base *base;
	struct writer *writer;
	struct symbolizer *symbolizer;
	struct leak_watch *leak_watch;
	struct periodic *forwarding; /* NULL without an upstream */
	struct pusher *pusher;	     /* NULL without ClickHouse */
	_Atomic int listen_error;    /* why the `listen` address cannot be bound yet, or 0 */
};

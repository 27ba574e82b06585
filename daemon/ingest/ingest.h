/* The ingest socket: reads senders, merges in memory, and acknowledges after each commit. */
#pragma once

#include "daemon/core/daemon.h"

struct ingest;

int ingest_start(struct daemon *daemon, int listening_fd, struct ingest **ingest,
		 struct problem *problem);

/* Reads what has been sent, commits it, and frees everything. Fails if that commit does. */
int ingest_stop(struct ingest *ingest, struct problem *problem);

/* Watches the spool directory on a thread of its own, and decides when a file is ready. */
#pragma once

#include "daemon/ingest/state.h"

/* Both do nothing without a spool directory. */
int spool_start(struct ingest *ingest, struct problem *problem);
void spool_stop(struct ingest *ingest);

/* Makes a reader answer from ClickHouse, and so for all collectors. */
#pragma once

#include "daemon/core/config.h"
#include "daemon/store/read/reader.h"

/* Call this just after reader_open. reader_close undoes it, also after a failure. */
int cluster_attach(struct reader *reader, const struct config *config, struct problem *problem);

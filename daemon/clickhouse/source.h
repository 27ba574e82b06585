/* Has a reader answer from ClickHouse, across all collectors. */
#pragma once

#include "daemon/core/config.h"
#include "daemon/store/read/reader.h"

/* For a reader that has just been opened. reader_close undoes it, also after a failure. */
int cluster_attach(struct reader *reader, const struct config *config, struct problem *problem);

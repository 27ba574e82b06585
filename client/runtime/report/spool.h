/* A last report that no daemon has taken waits as a file, which the daemon reads later. */
#pragma once

#include "client/lib/stream.h"

/* Writes what a fresh connection would carry. The file appears whole or not at all. */
void spool_write(const struct stream *stream, const uint8_t process_id[WIRE_PROCESS_ID_SIZE]);

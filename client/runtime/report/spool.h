/* A last report that no daemon has taken waits as a file, which the daemon reads later. */
#pragma once

#include "proto/wire/wire.h"

/* It holds what a fresh connection would carry, and appears whole or not at all. */
struct spool_file {
	int directory, fd;
	uint64_t room;
	char hidden_name[2 * WIRE_PROCESS_ID_SIZE + 16]; /* a dot, and the final name */
};

bool spool_open(struct spool_file *file, const uint8_t process_id[WIRE_PROCESS_ID_SIZE]);
bool spool_write(struct spool_file *file, const struct buf *bytes);
void spool_close(struct spool_file *file, bool is_whole);

void spool_remove(const uint8_t process_id[WIRE_PROCESS_ID_SIZE]);

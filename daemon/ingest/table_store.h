/*
 * Keeps shared tables in systemd's descriptor store, so that they outlast this daemon. A table's
 * name there says who sent it. Without a store, nothing is kept. Any thread may call these.
 */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

/* Returns whether systemd has been given the table. */
bool table_store_add(int fd, const struct ucred *peer);

/* Keeps the smaps_rollup of a table's process too, while the store is less than half full. */
bool table_store_add_rollup(int fd, const struct ucred *peer, int rollup_fd);

void table_store_remove(int fd, const struct ucred *peer, bool has_rollup);

/* Passes on each table that an earlier daemon has left there. Call it once, at the start. */
void table_store_recover(void (*take)(void *argument, int fd, int rollup_fd,
				      const struct ucred *peer),
			 void *argument);

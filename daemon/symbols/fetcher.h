/*
 * Downloads the debug files that stored modules lack from the servers in the setting `debuginfod`.
 * It has a thread of its own, so that a slow server delays no lookup.
 */
#pragma once

#include "daemon/core/daemon.h"
#include "proto/base/buf.h"

struct fetcher;

/* Without the setting, `*fetcher` stays NULL. The other functions accept that. */
int fetcher_start(const struct daemon *daemon, struct fetcher **fetcher, struct problem *problem);

/* Ends the current download. */
void fetcher_stop(struct fetcher *fetcher);

/*
 * Waits until no file is due. Returns whether any has been downloaded since the last call; its
 * addresses are then still to be looked up.
 */
bool fetcher_catch_up(struct fetcher *fetcher);

/* Appends the servers in the form of DEBUGINFOD_URLS. */
void fetcher_put_servers(const struct config *config, struct buf *out);

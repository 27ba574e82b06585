/*
 * Keeps each service's leak rate ready for /metrics. Working it out reads hours of history, which a
 * scrape cannot wait for, so a thread does it after a scrape, for the next ones.
 */
#pragma once

#include "daemon/query/engine/leak_rates.h"

int leak_watch_start(const struct daemon *daemon, struct leak_watch **out, struct problem *problem);

/* Takes NULL too. */
void leak_watch_stop(struct leak_watch *watch);

/* `services` holds struct service_leak. It is empty while there are no recent rates. */
typedef void leak_visitor(void *argument, const struct table *services, bool is_failing);

/* Shows the latest rates to `visit`, and has them renewed if that is due. */
void leak_watch_read(struct leak_watch *watch, leak_visitor *visit, void *argument);

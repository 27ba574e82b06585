/* What the daemon tells systemd. Without systemd, none of it does anything. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>

/* Whether systemd runs the daemon, and waits to hear from it. */
bool supervisor_is_present(void);

/* Asks for as much time to start as the check or the migration of this database could take. */
void supervisor_extend_start(const char *database_path);

/* Says that the daemon is ready, and returns the timer that feeds the watchdog, or NULL. */
struct event *supervisor_ready(struct event_base *base);

/* `state` is as for sd_notify(3). */
void supervisor_notify(const char *state);

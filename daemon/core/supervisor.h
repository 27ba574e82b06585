/* What the daemon tells systemd. Without systemd, none of it does anything. */
#pragma once

#include <event2/event.h>

/* Says that the daemon is ready, and returns the timer that feeds the watchdog, or NULL. */
struct event *supervisor_ready(struct event_base *base);

/* `state` is as for sd_notify(3). */
void supervisor_notify(const char *state);

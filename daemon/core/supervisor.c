#include "daemon/core/supervisor.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include "daemon/core/timer.h"
#include "proto/base/base.h"

#define PINGS_PER_PERIOD 4
/* Thirty times what the check takes on an ordinary disk. */
#define START_MS_PER_GIBIBYTE (5 * MINUTE_MS)

bool supervisor_is_present(void)
{
	return getenv("NOTIFY_SOCKET");
}

void supervisor_extend_start(const char *database_path)
{
	struct stat status;

	if (stat(database_path, &status) == 0)
		sd_notifyf(0, "EXTEND_TIMEOUT_USEC=%" PRId64,
			   (1 + status.st_size / GIBIBYTE) * START_MS_PER_GIBIBYTE * 1000);
}

void supervisor_notify(const char *state)
{
	sd_notify(0, state);
}

/* The event loop pings the watchdog, so systemd restarts the daemon if the loop hangs. */
static void ping(evutil_socket_t fd UNUSED, short events UNUSED, void *argument UNUSED)
{
	supervisor_notify("WATCHDOG=1");
}

struct event *supervisor_ready(struct event_base *base)
{
	struct event *timer = NULL;
	uint64_t period_us;

	if (sd_watchdog_enabled(0, &period_us) > 0 &&
	    (timer = event_new(base, -1, EV_PERSIST, ping, NULL)))
		timer_set(timer, MAX((int64_t)period_us / 1000 / PINGS_PER_PERIOD, 1));
	supervisor_notify("READY=1");
	return timer;
}

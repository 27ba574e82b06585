#pragma once

#include <event2/event.h>

/* Sets a timer, or moves it if it is set. */
static inline void timer_set(struct event *timer, int64_t ms)
{
	struct timeval delay = {0};

	if (ms > 0)
		delay = (struct timeval){.tv_sec = ms / 1000, .tv_usec = ms % 1000 * 1000};
	event_add(timer, &delay);
}

static inline void event_free_if_any(struct event *event)
{
	if (event)
		event_free(event);
}

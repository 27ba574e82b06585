#include "client/ctl/print/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "client/ctl/print/human.h"
#include "proto/base/clock.h"

#define BAR_CELLS 30
#define REDRAW_MS 100
#define ERASE_LINE "\r\033[K"

void progress_show(struct progress *progress, size_t done, size_t total, const char *unit)
{
	char bar[BAR_CELLS + 1] = "";
	int64_t now_ms = monotonic_ms();

	if (now_ms - progress->drawn_ms < REDRAW_MS)
		return;
	progress->drawn_ms = now_ms;
	if (!(progress->is_shown = isatty(STDERR_FILENO)))
		return;
	memset(bar, '#', done * BAR_CELLS / MAX(total, 1));
	fprintf(stderr, ERASE_LINE "[%-*s] %s of %s %s", BAR_CELLS, bar,
		human_count((int64_t)done).text, human_count((int64_t)total).text, unit);
}

void progress_hide(struct progress *progress)
{
	if (progress->is_shown)
		fputs(ERASE_LINE, stderr);
	*progress = (struct progress){0};
}

#include "client/runtime/core/runtime.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/runtime/core/sandbox.h"
#include "proto/transport/mapping.h"
#include "proto/wire/shared_table.h"

__thread struct thread_state this_thread;
struct process_state this_process;
volatile struct runtime_switch __memprofd_switch = {.version = ORDERS_VERSION,
						    .expects_start = true};

void runtime_warn(const char *format, ...)
{
	char line[512] = "memprofd: ";
	size_t size = strlen(line);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line + size, sizeof line - size - 1, format, arguments);
	va_end(arguments);
	size = strlen(line);
	line[size++] = '\n';
	if (write(STDERR_FILENO, line, size) < 0)
		return;
}

void runtime_note_gap(enum gap gap)
{
	if (this_process.gaps & gap)
		return;
	this_process.gaps |= gap;
	runtime_publish_losses();
}

void runtime_note_dropped(int64_t blocks)
{
	this_process.dropped += blocks;
	runtime_publish_losses();
}

/* Another thread may be storing older values meanwhile, so this repeats until they hold. */
void runtime_publish_losses(void)
{
	struct shared_header *table = this_process.table;
	int64_t gaps, dropped;

	if (!table)
		return;
	do {
		__atomic_store_n(&table->gaps, gaps = this_process.gaps, __ATOMIC_SEQ_CST);
		__atomic_store_n(&table->dropped, dropped = this_process.dropped, __ATOMIC_SEQ_CST);
	} while (gaps != this_process.gaps || dropped != this_process.dropped);
}

static void read_own_file(const char *path, char *text, size_t room)
{
	int fd = sandbox_allows(NEED_FILES) ? mapping_open(path) : -1;
	ssize_t size = fd < 0 ? -1 : read(fd, text, room - 1);

	if (fd >= 0)
		close(fd);
	text[MAX(size, 0)] = '\0';
}

struct residency runtime_residency(bool with_title)
{
	struct residency residency;
	char text[2048];

	/* Of this thread, because the main one has no memory once it has left. */
	read_own_file("/proc/thread-self/status", text, sizeof text);
	residency = residency_from_status(text);
	/* That file names this thread, and gives the parent's pid within our own namespace. */
	residency_set_title(&residency, (struct slice){0});
	residency.parent_pid = UNKNOWN;
	if (with_title) {
		read_own_file("/proc/self/cmdline", text, sizeof text);
		residency_add_title(&residency, text);
	}
	return residency;
}

bool runtime_owns_process(void)
{
	return this_process.pid == getpid();
}

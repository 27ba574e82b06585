#include "client/runtime/core/runtime.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

__thread struct thread_state this_thread;
struct process_state this_process;

static bool cannot_wipe;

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
	if (!(this_process.gaps & gap))
		this_process.gaps |= gap;
}

void runtime_wipe_on_fork(void *state, size_t size)
{
	if (madvise(state, size, MADV_WIPEONFORK) < 0)
		cannot_wipe = true;
}

void *runtime_map_sparse(size_t size)
{
	void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (pages == MAP_FAILED)
		return NULL;
	madvise(pages, size, MADV_DONTDUMP);
	madvise(pages, size, MADV_NOHUGEPAGE);
	runtime_wipe_on_fork(pages, size);
	return pages;
}

bool runtime_can_wipe_on_fork(void)
{
	return !cannot_wipe;
}

bool runtime_owns_process(void)
{
	return this_process.pid == getpid();
}

/* The runtime's start, in a new program and in a forked child. */
#include "client/runtime/runtime.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client/runtime/allocator.h"
#include "client/runtime/arena.h"
#include "client/runtime/blocks.h"
#include "client/runtime/contexts.h"
#include "client/runtime/lifecycle.h"
#include "client/runtime/modules.h"
#include "client/runtime/report.h"
#include "client/runtime/reporter.h"
#include "client/runtime/settings.h"
#include "client/runtime/unwind.h"
#include "proto/util/clock.h"

__thread struct thread_state this_thread;
struct process_state this_process;

static atomic_flag started = ATOMIC_FLAG_INIT;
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

void runtime_wipe_on_fork(void *state, size_t size)
{
	if (madvise(state, size, MADV_WIPEONFORK) < 0)
		cannot_wipe = true;
}

static void begin_process(void)
{
	this_process.pid = getpid();
	this_process.started_wall_ms = wall_ms();
	this_process.started_ms = monotonic_ms();
	atomic_store(&this_process.tracking, true);
}

bool runtime_start(void)
{
	if (!environ || atomic_flag_test_and_set(&started) || !settings_read())
		return false;
	runtime_wipe_on_fork(&this_process, sizeof this_process);
	arena_init();
	modules_init();
	unwind_init();
	contexts_init();
	blocks_init();
	report_init();
	reporter_init();
	if (cannot_wipe) {
		runtime_warn("not profiling: this kernel or sandbox lacks MADV_WIPEONFORK");
		return false;
	}
	begin_process();
	return true;
}

bool runtime_owns_process(void)
{
	return this_process.pid == getpid();
}

static void restart_in_child(void)
{
	int saved_errno = errno;

	/* Parent and child must not draw the same samples. */
	this_thread.random = 0;
	this_thread.countdown = 0;
	this_process.forked = true;
	begin_process();
	reporter_start();
	errno = saved_errno;
}

__attribute__((constructor)) static void start_with_program(void)
{
	int saved_errno = errno;

	this_thread.busy = true;
	allocator_resolve();
	allocator_resolve_cxx();
	lifecycle_resolve();
	runtime_start();
	if (this_process.tracking) {
		/* An allocator registers its fork handlers on first use; ours must come after. */
		next_allocator.free(next_allocator.malloc(1));
		pthread_atfork(NULL, NULL, restart_in_child);
		lifecycle_watch_exit();
		modules_add_loaded();
		reporter_start();
	}
	this_thread.busy = false;
	errno = saved_errno;
}

/* The runtime's start, in a new program and in a forked child. */
#include "client/runtime/core/runtime.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client/runtime/core/age.h"
#include "client/runtime/core/allocator.h"
#include "client/runtime/core/arena.h"
#include "client/runtime/core/blocks.h"
#include "client/runtime/core/settings.h"
#include "client/runtime/counting/heap.h"
#include "client/runtime/counting/instrumented.h"
#include "client/runtime/counting/sizes.h"
#include "client/runtime/counting/statistics.h"
#include "client/runtime/interpose/lifecycle.h"
#include "client/runtime/interpose/track.h"
#include "client/runtime/report/report.h"
#include "client/runtime/report/reporter.h"
#include "proto/base/clock.h"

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

static void begin_process(void)
{
	this_process.pid = getpid();
	this_process.started_wall_ms = wall_ms();
	this_process.started_ns = monotonic_ns();
	atomic_store(&this_process.tracking, true);
}

COLD bool runtime_start(void)
{
	KEEP_ERRNO;

	if (!environ || atomic_flag_test_and_set(&started))
		return false;
	allocator_resolve();
	if (!settings_read(instrumented_find()))
		return false;
	runtime_wipe_on_fork(&this_process, sizeof this_process);
	arena_init();
	modules_init();
	unwind_init();
	contexts_init();
	blocks_init();
	sizes_init();
	statistics_init();
	report_init();
	reporter_init();
	if (cannot_wipe) {
		runtime_warn("not profiling: this kernel or sandbox lacks MADV_WIPEONFORK");
		return false;
	}
	/* Any other allocator has functions of its own that the program may hand a block to. */
	if (settings.counts_accesses && !settings.hello.schema.sample_bytes &&
	    allocator_is_glibc() && allocator_is_interposed())
		heap_init();
	workers_init();
	if (settings.keeps_stats)
		allocator_divert_every_free(track_free);
	begin_process();
	return true;
}

bool runtime_owns_process(void)
{
	return this_process.pid == getpid();
}

static void restart_in_child(void)
{
	KEEP_ERRNO;

	/* Parent and child must share neither their samples nor their clock. */
	this_thread = (struct thread_state){.busy = this_thread.busy, .locked = this_thread.locked};
	this_process.forked = true;
	begin_process();
	reporter_start();
}

__attribute__((constructor)) static void start_with_program(void)
{
	KEEP_ERRNO;

	this_thread.busy = true;
	allocator_resolve_cxx();
	lifecycle_resolve();
	/* A profile of no allocations would say that the program makes none. */
	if (allocator_is_interposed())
		runtime_start();
	atomic_flag_test_and_set(&started);
	if (this_process.tracking) {
		/* An allocator registers its fork handlers on first use; ours must come after. */
		next_allocator.free(next_allocator.malloc(1));
		pthread_atfork(NULL, NULL, restart_in_child);
		lifecycle_watch_exit();
		modules_add_loaded();
		reporter_start();
	} else {
		track_nothing();
	}
	this_thread.busy = false;
}

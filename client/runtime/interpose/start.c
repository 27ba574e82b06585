/* The runtime's start, in a new program and in a forked child. It wires the parts together. */
#include "client/runtime/interpose/start.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/runtime/core/age.h"
#include "client/runtime/core/arena.h"
#include "client/runtime/core/identity.h"
#include "client/runtime/core/inheritance.h"
#include "client/runtime/core/mappings.h"
#include "client/runtime/core/pages.h"
#include "client/runtime/core/peak.h"
#include "client/runtime/core/settings.h"
#include "client/runtime/core/shared.h"
#include "client/runtime/core/variables.h"
#include "client/runtime/counting/counters.h"
#include "client/runtime/counting/heap_blocks.h"
#include "client/runtime/counting/instrumented.h"
#include "client/runtime/counting/statistics.h"
#include "client/runtime/idle/ledger.h"
#include "client/runtime/idle/scan.h"
#include "client/runtime/interpose/confinement.h"
#include "client/runtime/interpose/forking.h"
#include "client/runtime/interpose/lifecycle.h"
#include "client/runtime/interpose/mmap.h"
#include "client/runtime/interpose/redirect.h"
#include "client/runtime/interpose/settling.h"
#include "client/runtime/interpose/track.h"
#include "client/runtime/report/delivery.h"
#include "client/runtime/report/report.h"
#include "client/runtime/report/reporter.h"
#include "proto/base/clock.h"

static const struct report_sources usual_sources = {heap_blocks_survey,
						    .read_stats = statistics_read};
static const struct report_sources idle_sources = {heap_blocks_survey, statistics_read, scan_slots,
						   ledger_end_survey, ledger_report};
static const struct module_listener module_listener = {reporter_note_module, reporter_await_module};

static bool is_prepared, has_listed_modules, has_handlers;
static int64_t lasting_gaps; /* a child has them too */
static __thread __attribute__((tls_model("initial-exec"))) volatile uint64_t thread_mark =
	THREAD_MARK;
static atomic_flag started = ATOMIC_FLAG_INIT;

static void begin_process(void)
{
	this_process.pid = getpid();
	this_process.started_wall_ms = wall_ms();
	this_process.started_ns = monotonic_ns();
	atomic_store(&this_process.tracking, true);
	if (__memprofd_switch.state != SWITCH_ON)
		__memprofd_switch.state = SWITCH_ON;
}

extern char **__libc_stack_end; /* where the kernel put argc, argv and the environment */

/* The functions in .preinit_array run before libc has set `environ` and the program's name. */
static bool is_before_libc(void)
{
	return !environ && !program_invocation_short_name[0];
}

static char **first_environment(void)
{
	return __libc_stack_end + (uintptr_t)__libc_stack_end[0] + 2;
}

static char **current_environment(void)
{
	return is_before_libc() ? first_environment() : environ;
}

/* The program that started this one may have left a filter that kills for our calls. */
static void heed_inherited_filter(void)
{
	const struct sandbox_loss all = {NEED_ALL, NEED_ALL};

	for (char **each = current_environment(); each && *each; each++) {
		if (strcmp(*each, CONFINED_SETTING) == 0) {
			sandbox_begin_change(all);
			sandbox_end_change(all, true);
		}
	}
}

/* This is needed before the settings can be read. */
static bool is_idle_asked(void)
{
	static const char name[] = IDLE_VARIABLE "=";
	int64_t is_asked = 0;

	for (char **each = current_environment(); each && *each; each++)
		if (strncmp(*each, name, strlen(name)) == 0)
			return parse_switch(*each + strlen(name), &is_asked) && is_asked;
	return false;
}

static bool read_settings(enum instrumentation instrumentation)
{
	char **environment = environ, *name = program_invocation_short_name;
	bool is_early = is_before_libc(), is_valid;

	if (is_early) {
		environ = first_environment();
		if (__libc_stack_end[1])
			program_invocation_short_name = basename(__libc_stack_end[1]);
	}
	is_valid = settings_read(instrumentation != NOT_INSTRUMENTED,
				 instrumentation == COUNTS_BY_WORD);
	if (is_early) {
		environ = environment;
		program_invocation_short_name = name;
	}
	return is_valid;
}

static bool init_parts(void)
{
	if (!pages_init()) {
		runtime_warn("not profiling: this kernel or sandbox lacks MADV_WIPEONFORK");
		return false;
	}
	arena_init();
	identity_init();
	modules_init(&module_listener);
	unwind_init();
	blocks_init();
	mappings_init();
	inheritance_init();
	if (settings.counts_accesses)
		access_counters = (struct access_counters){counters_sum, counters_of_words};
	/* Both kinds of delivery, so that the wiped pages form one mapping. */
	report_init(settings.hello.schema.tracks_idle ? &idle_sources : &usual_sources);
	reporter_init();
	shared_init();
	peak_init();
	delivery_init(workers_republish);
	if (contexts_init() && statistics_init() &&
	    (!settings.hello.schema.tracks_idle || ledger_init()))
		return true;
	runtime_warn("not profiling: there is no address space for the runtime's tables");
	return false;
}

/* Does all that needs the loader, before the constructor of any other library can run. */
static void prepare(void)
{
	KEEP_ERRNO;

	if (is_prepared)
		return;
	is_prepared = true;
	heed_inherited_filter();
	if (is_idle_asked())
		redirect_measuring_too();
	redirect_start();
	lifecycle_resolve();
	confinement_resolve();
	forking_resolve();
	mmap_resolve();
	settling_resolve();
}

/*
 * The file must be opened now: the program may delete it, or close it, as soon as dlopen returns.
 */
static void secure_file_of(const void *address)
{
	KEEP_ERRNO;
	unsigned number;

	if (!has_listed_modules || !this_process.tracking || this_thread.busy || this_thread.locked)
		return;
	runtime_enter();
	if ((number = modules_number_at((uintptr_t)address)))
		modules_get(number)->is_plugin = true;
	runtime_leave();
	if (number && settings.has_thread)
		reporter_await_module(number);
	else if (number)
		delivery_check();
}

/*
 * The _init function of every module calls this hook for gprof, if anyone defines it. So the
 * runtime learns of a module once it is relocated and before its constructors run, without a
 * wrapper of dlopen, which would change where the loader searches.
 */
EXPORT void __gmon_start__(void);

void __gmon_start__(void)
{
	if (!is_prepared) {
		prepare();
		return;
	}
	redirect_loaded(module_of(__builtin_return_address(0)));
	secure_file_of(__builtin_return_address(0));
}

static bool start_parts(void)
{
	if (!init_parts())
		return false;
	__memprofd_switch.is_fixed = settings.has_thread;
	/* The first check comes once the modules are listed. */
	this_process.next_check_ms = INT64_MAX;
	/* Any other allocator has functions of its own that the program may hand a block to. */
	if (settings.counts_accesses && !settings.hello.schema.sample_bytes &&
	    allocator_is_glibc() && allocator_is_interposed())
		heap_init();
	workers_init();
	if (settings.hello.schema.tracks_idle)
		idle_start(redirect_obstacle_to_moving());
	if (settings.keeps_stats)
		allocator_divert_every_free(track_free);
	begin_process();
	mmap_catch_up();
	return true;
}

COLD bool start_tracking(void)
{
	KEEP_ERRNO;

	if (atomic_flag_test_and_set(&started))
		return false;
	prepare();
	return sandbox_allows(NEEDS_OF_DELIVERY) && read_settings(instrumented_find()) &&
	       start_parts();
}

static IN_EVERY_CHILD void restart_in_child(void)
{
	/* Parent and child must share neither their samples nor their clock. */
	this_thread = (struct thread_state){.busy = this_thread.busy, .locked = this_thread.locked};
	this_process.forked = true;
	this_process.gaps = redirect_gaps() | lasting_gaps;
	begin_process();
	/* With a shared table, most children do nothing more until their first sample. */
	if (inheritance_begin())
		settling_report();
	if (settings.has_thread) {
		KEEP_ERRNO;

		this_process.next_check_ms = INT64_MAX;
		reporter_start();
	}
}

static void watch_forks(void)
{
	/* An allocator registers its fork handlers on first use; ours must come after. */
	next_allocator.free(next_allocator.malloc(1));
	forking_watch(restart_in_child);
	has_handlers = true;
}

static void begin_reporting(void)
{
	runtime_enter();
	modules_add_loaded();
	runtime_leave();
	has_listed_modules = true;
	(settings.has_thread ? reporter_start : delivery_check)();
}

void start_prepare_late(void)
{
	if (has_handlers)
		return;
	watch_forks();
	lifecycle_watch_quick_exit();
}

bool start_late(void)
{
	/* The constructor has noted that no call came here. */
	this_process.gaps = 0;
	lasting_gaps = GAP_ATTACHED;
	if (!start_parts())
		return false;
	runtime_note_gap(GAP_ATTACHED);
	runtime_note_gap((enum gap)redirect_gaps());
	begin_reporting();
	return true;
}

static bool is_preloaded(void)
{
	const char *libraries = getenv("LD_PRELOAD");

	return libraries && strstr(libraries, "libmemprofd_rt");
}

__attribute__((constructor)) static void start_with_program(void)
{
	KEEP_ERRNO;

	this_thread.busy = true;
	prepare();
	/* A program with its own malloc is listed too, so that answers warn of what they lack. */
	if (allocator_is_interposed() || (is_preloaded() && allocator_is_built_in()))
		start_tracking();
	atomic_flag_test_and_set(&started);
	if (this_process.tracking) {
		watch_forks();
		lifecycle_watch_exit();
		begin_reporting();
	} else {
		track_nothing();
	}
	mmap_end_start();
	__memprofd_switch.thread_offset = (char *)&this_thread - (char *)__builtin_thread_pointer();
	__memprofd_switch.mark_offset = (char *)&thread_mark - (char *)__builtin_thread_pointer();
	__memprofd_switch.thread_bytes = sizeof this_thread;
	this_thread.busy = false;
}

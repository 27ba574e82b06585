/*
 * Where the kernel allows, the thread has a descriptor table of its own. The program then cannot
 * close our descriptors, never sees them, and gets the numbers that it would get without us.
 */
#include "client/runtime/report/reporter.h"

#include <errno.h>
#include <linux/close_range.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>

#include "client/runtime/arch/futex.h"
#include "client/runtime/core/contexts.h"
#include "client/runtime/core/runtime.h"
#include "client/runtime/core/sandbox.h"
#include "client/runtime/core/settings.h"
#include "client/runtime/report/link.h"
#include "client/runtime/report/module_files.h"
#include "client/runtime/report/report.h"
#include "proto/transport/mapping.h"

/* Covers the measuring of a very large heap too. */
#define LAST_REPORT_LIMIT_MS (60 * SECOND_MS)
#define SEND_SLICE_MS 20
#define UNSENT_POLL_MS 50
#define UNACKNOWLEDGED_POLL_MS 250
#define LAST_THREAD_POLL_MS 20
#define UNLOAD_WAIT_MS 50
#define SHARED_DESCRIPTOR_FLOOR 700
#define STAT_THREADS_FIELD 20

static struct WIPED_ON_FORK {
	_Atomic uint32_t turn; /* held by the one program thread that starts, stops or asks */
	_Atomic uint32_t wakeups;
	_Atomic uint32_t asked, answered;
	_Atomic uint32_t opened_modules;
	_Atomic enum wire_ending ending;
	int64_t exit_status;
	_Atomic bool running, stopping;
	bool main_thread_left, has_prepared, had_socket;
	pthread_t thread;
	_Atomic pid_t thread_id;
	sigset_t program_mask;
	int64_t next_report_ms;
} reporter;

static pthread_key_t main_thread_key;
static bool has_main_thread_key;

void reporter_init(void)
{
	runtime_wipe_on_fork(&reporter, sizeof reporter);
}

pid_t reporter_thread_id(void)
{
	return reporter.running ? reporter.thread_id : 0;
}

static void wake(void)
{
	reporter.wakeups++;
	if (reporter.running)
		futex_wake(&reporter.wakeups);
}

void reporter_note_module(unsigned number UNUSED)
{
	wake();
}

void reporter_await_module(unsigned number)
{
	if (reporter.running)
		futex_await(&reporter.opened_modules, number, UNLOAD_WAIT_MS);
}

/* Returns whether anything moved. A frozen daemon costs no wait once its socket is full. */
static bool send_while_it_moves(struct stream *stream, int64_t limit_ms)
{
	uint64_t progress = stream->progress;

	stream_pump(stream);
	if (!stream->socket.held || stream->progress == progress)
		return false;
	stream_wait(stream, STREAM_SENT, SEND_SLICE_MS, limit_ms);
	return true;
}

static void report_and_send(enum wire_ending ending, int64_t exit_status, int descriptor_floor)
{
	bool spools = settings.spool_dir[0];
	/* What the daemon has not committed is lost if it is killed. */
	enum stream_goal goal = spools ? STREAM_ACKNOWLEDGED : STREAM_SENT;
	struct stream *stream;

	report_make(ending, exit_status, descriptor_floor);
	if (!(stream = report_stream()))
		return;
	stream->retry_ms = 0;
	if (ending == WIRE_RUNNING) {
		send_while_it_moves(stream, EXIT_LIMIT_MS);
		return;
	}
	stream->wants_commit = spools;
	stream_pump(stream);
	/* With no daemon there is nothing to wait for, unless one is just being restarted. */
	if (stream->socket.held || ((stream->progress || stream->error == EAGAIN) && !spools))
		stream_wait(stream, goal, EXIT_STALL_MS, EXIT_LIMIT_MS);
	if (spools && !stream_has_reached(stream, goal))
		report_spool();
}

/* The main thread stays in the count, as a zombie, after it has left. */
static bool is_last_thread(void)
{
	char text[512];
	int fd = mapping_open("/proc/self/stat");
	ssize_t size = fd < 0 ? -1 : read(fd, text, sizeof text - 1);
	const char *field;

	if (fd >= 0)
		close(fd);
	/* Without /proc, leaving too early loses reports; staying would keep the process alive. */
	if (size <= 0)
		return errno != EMFILE && errno != ENFILE;
	text[size] = '\0';
	field = strrchr(text, ')');
	for (int number = 2; field && number < STAT_THREADS_FIELD; number++)
		field = strchr(field + 1, ' ');
	return !field || strtol(field, NULL, 10) <= 2;
}

static void open_new_modules(int descriptor_floor)
{
	unsigned count = modules_count();

	if (reporter.opened_modules == count)
		return;
	module_files_open(reporter.opened_modules + 1, count, descriptor_floor);
	reporter.opened_modules = count;
	futex_wake(&reporter.opened_modules);
}

static bool is_awaited(void)
{
	return reporter.stopping || reporter.asked != reporter.answered;
}

/* Does what is due. Returns for how long nothing more is. */
static int64_t work(int descriptor_floor)
{
	uint32_t asked = reporter.asked;
	struct stream *stream;

	open_new_modules(descriptor_floor);
	if (asked != reporter.answered) {
		report_and_send(reporter.ending, reporter.exit_status, descriptor_floor);
		reporter.answered = asked;
		futex_wake(&reporter.answered);
	}
	/* A report between the last one and the exec would bring the process back to life. */
	if (reporter.ending != WIRE_RUNNING)
		return HOUR_MS;
	if (monotonic_ms() >= reporter.next_report_ms) {
		report_scan(is_awaited);
		report_make(WIRE_RUNNING, UNKNOWN, descriptor_floor);
		reporter.next_report_ms = monotonic_ms() + settings.interval_ms;
	}
	if ((stream = report_stream()) && stream->queue.size) {
		bool moved, is_behind;

		stream->descriptor_floor = descriptor_floor;
		moved = send_while_it_moves(stream, SEND_SLICE_MS);
		is_behind = stream->socket.held && !stream_has_reached(stream, STREAM_SENT);
		if (is_behind && moved)
			return 0;
		return MIN(is_behind ? UNSENT_POLL_MS : UNACKNOWLEDGED_POLL_MS,
			   reporter.next_report_ms - monotonic_ms());
	}
	return reporter.next_report_ms - monotonic_ms();
}

static void *run(void *argument UNUSED)
{
	/* If this thread ends last, exit runs on it, and needs the program's descriptors. */
	bool may_end_last = reporter.main_thread_left;
	bool own_table = !may_end_last && close_range(0, ~0U, CLOSE_RANGE_UNSHARE) == 0;

	this_thread.busy = this_thread.locked = true;
	reporter.thread_id = gettid();
	pthread_setname_np(pthread_self(), "memprofd");
	for (;;) {
		uint32_t wakeups = reporter.wakeups;
		int64_t idle_ms;

		if (reporter.stopping || (may_end_last && is_last_thread()))
			break;
		idle_ms = work(own_table ? 0 : SHARED_DESCRIPTOR_FLOOR);
		futex_wait(&reporter.wakeups, wakeups,
			   may_end_last ? MIN(idle_ms, LAST_THREAD_POLL_MS) : idle_ms);
	}
	report_release();
	if (!reporter.stopping) {
		reporter.running = false;
		this_thread.busy = this_thread.locked = false;
		pthread_sigmask(SIG_SETMASK, &reporter.program_mask, NULL);
	}
	return NULL;
}

/* Signals wait meanwhile, so that a handler which exits cannot find its own thread holding it. */
static void take_turn(sigset_t *mask)
{
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, mask);
	while (atomic_exchange(&reporter.turn, 1))
		futex_wait(&reporter.turn, 1, SECOND_MS);
}

static void end_turn(const sigset_t *mask)
{
	reporter.turn = 0;
	futex_wake(&reporter.turn);
	pthread_sigmask(SIG_SETMASK, mask, NULL);
}

static void on_main_thread_exit(void *value UNUSED)
{
	if (!reporter.running || !runtime_owns_process() || !reporter_stop())
		return;
	reporter.main_thread_left = true;
	reporter_start();
}

void reporter_start(void)
{
	bool was_busy = this_thread.busy;
	sigset_t mask;

	if (!sandbox_allows(NEEDS_OF_REPORT | NEED_THREAD))
		return;
	this_thread.busy = true;
	take_turn(&mask);
	if (!has_main_thread_key)
		has_main_thread_key =
			pthread_key_create(&main_thread_key, on_main_thread_exit) == 0;
	if (has_main_thread_key && !reporter.main_thread_left && gettid() == this_process.pid)
		pthread_setspecific(main_thread_key, &reporter);
	/* A new program shows itself at once. Most forked children only exec, and need not. */
	if (!reporter.next_report_ms && this_process.forked)
		reporter.next_report_ms = monotonic_ms() + MIN(settings.interval_ms, SECOND_MS);
	if (!reporter.running) {
		reporter.program_mask = mask;
		reporter.thread_id = 0;
		reporter.stopping = false;
		reporter.running = true;
		if (pthread_create(&reporter.thread, NULL, run, NULL) != 0)
			reporter.running = false;
	}
	end_turn(&mask);
	this_thread.busy = was_busy;
}

bool reporter_stop(void)
{
	bool was_running;
	sigset_t mask;
	int cancel;

	if (!reporter.running)
		return false;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
	take_turn(&mask);
	if ((was_running = reporter.running)) {
		int64_t deadline_ms;

		reporter.stopping = true;
		wake();
		pthread_join(reporter.thread, NULL);
		reporter.running = false;
		/* The kernel counts a thread for a moment after it can be joined. */
		deadline_ms = monotonic_ms() + SECOND_MS;
		while (tgkill(this_process.pid, reporter.thread_id, 0) == 0 &&
		       monotonic_ms() < deadline_ms)
			sched_yield();
	}
	end_turn(&mask);
	pthread_setcancelstate(cancel, NULL);
	return was_running;
}

static void report_on_this_thread(enum wire_ending ending, int64_t exit_status)
{
	bool was_locked = this_thread.locked;
	int cancel;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
	this_thread.locked = true;
	report_and_send(ending, exit_status, SHARED_DESCRIPTOR_FLOOR);
	report_release();
	this_thread.locked = was_locked;
	pthread_setcancelstate(cancel, NULL);
}

void reporter_report(enum wire_ending ending, int64_t exit_status)
{
	KEEP_ERRNO;
	sigset_t mask;

	if (!sandbox_allows(NEEDS_OF_REPORT) || !runtime_owns_process())
		return;
	/* This is a signal handler that interrupted the runtime. Only an exit never goes back. */
	if (this_thread.locked) {
		if (ending != WIRE_GOODBYE)
			return;
		this_process.interrupted = &this_thread;
	}
	if (this_process.forked && !contexts_count() && !report_stream() && !reporter.has_prepared)
		return;
	take_turn(&mask);
	if (reporter.ending != WIRE_GOODBYE) {
		reporter.ending = ending;
		reporter.exit_status = exit_status;
		if (reporter.running) {
			uint32_t asked = ++reporter.asked;

			wake();
			futex_await(&reporter.answered, asked, LAST_REPORT_LIMIT_MS);
		} else {
			report_on_this_thread(ending, exit_status);
		}
	}
	end_turn(&mask);
}

static bool sees_socket(void)
{
	for (size_t place = 0; place < settings.places.count; place++)
		if (link_identity(place).inode)
			return true;
	return false;
}

void reporter_prepare(bool hides_files)
{
	reporter.had_socket |= sandbox_allows(NEED_FILES) && sees_socket();
	/* The thread keeps its connection. A child that only changes its user is about to exec. */
	if (!hides_files)
		return;
	reporter.has_prepared = true;
	reporter_report(WIRE_RUNNING, UNKNOWN);
}

bool reporter_is_cut_off(void)
{
	return reporter.had_socket && !sees_socket();
}

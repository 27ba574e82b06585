/* A profile's life: connecting, reporting and closing. */
#include "client/lib/profile.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/auxv.h>

#include "client/lib/module_file.h"
#include "proto/base/clock.h"

#define DEFAULT_INTERVAL_MS (10 * SECOND_MS)
#define PUMP_EVERY_MS 10
/* Above the standard streams, in case the program has closed them. */
#define DESCRIPTOR_FLOOR 3

static int read_options(const struct memprofd_options *given, struct memprofd_options *options)
{
	*options = (struct memprofd_options)MEMPROFD_OPTIONS_INIT;
	if (given) {
		if (given->size < sizeof *options)
			return -EINVAL;
		/* A caller built against a later header may not rely on what this release lacks. */
		for (size_t i = sizeof *options; i < given->size; i++)
			if (((const char *)given)[i])
				return -ENOTSUP;
		*options = *given;
	}
	if (!options->service)
		options->service = program_invocation_short_name;
	return options->flags & ~(MEMPROFD_ACCESSES | MEMPROFD_HISTOGRAMS) ? -ENOTSUP : 0;
}

static int name_profile(const struct memprofd_options *options, struct wire_hello *hello)
{
	hello->service = slice_of_text(options->service);
	for (const char *const *label = options->labels; label && *label; label++)
		if (wire_add_label(hello, *label))
			return -EINVAL;
	return wire_check_names(hello) ? -EINVAL : 0;
}

static int start_stream(struct stream *stream, const struct memprofd_options *options)
{
	struct wire_hello hello = {.started_ms = wall_ms()};
	unsigned accesses = options->flags & MEMPROFD_ACCESSES ? MIB_ACCESSES : 0;
	struct build_id build_id = {0};
	struct loaded_module program;
	struct link_map *map;
	struct places places;
	char path[PATH_MAX];
	int rc;

	if ((rc = name_profile(options, &hello)) < 0)
		return rc;
	if (!places_find(&places, options->runtime_dir, INGEST_SOCKET))
		return -ENAMETOOLONG;
	if ((map = module_loaded_at((void *)getauxval(AT_ENTRY), address_is_readable, &program))) {
		int fd;

		module_path(map, path);
		if ((fd = module_open(&program, path, &build_id)) >= 0)
			close(fd);
		hello.program = slice_of_text(path);
		hello.build_id = build_id_bytes(&build_id);
	}
	stream_new_process_id(hello.process_id);
	hello.schema.histograms = options->flags & MEMPROFD_HISTOGRAMS;
	wire_schema_set_fields(&hello.schema,
			       mib_fields_known_by(MIB_BLOCKS | MIB_EVERY_BLOCK | accesses));
	if (!stream_init(stream, &places, &hello))
		return -ENOMEM;
	stream->descriptor_floor = DESCRIPTOR_FLOOR;
	return 0;
}

int memprofd_connect(const struct memprofd_options *given, struct memprofd **out)
{
	struct memprofd_options options;
	struct memprofd *profile;
	int rc;

	if ((rc = read_options(given, &options)) < 0)
		return rc;
	if (!(profile = calloc(1, sizeof *profile)))
		return -ENOMEM;
	if ((rc = start_stream(&profile->stream, &options)) < 0) {
		free(profile);
		return rc;
	}
	pthread_mutex_init(&profile->lock, NULL);
	profile->pid = getpid();
	profile->flags = options.flags;
	profile->interval_ms = options.interval_ms ? options.interval_ms : DEFAULT_INTERVAL_MS;
	profile->started_ms = monotonic_ms();
	profile->next_report_ms = profile->started_ms + profile->interval_ms;
	profile->blocks = TABLE_OF(struct live_block);
	names_init(profile);
	stream_pump(&profile->stream);
	*out = profile;
	return 0;
}

struct mib_block profile_measure(const struct memprofd *profile, const struct live_block *block,
				 int64_t now_ms)
{
	return (struct mib_block){
		.size = block->size,
		.weight = 1,
		.alloc_ms = block->born_ms - profile->started_ms,
		.dealloc_ms = now_ms - profile->started_ms,
		.alloc_cpu = block->cpu,
		.dealloc_cpu = sched_getcpu(),
		.accesses = profile->flags & MEMPROFD_ACCESSES ? block->accesses : UNKNOWN,
	};
}

static int measure_live_blocks(struct memprofd *profile)
{
	struct site *sites = BUF_ITEMS(&profile->sites, struct site);
	size_t count = BUF_COUNT(&profile->sites, struct site);
	struct mib_chain *chains = calloc(count + 1, sizeof *chains);
	int64_t now_ms = monotonic_ms();

	if (!chains)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		sites[i].pending.live = (struct tally){0};
		mib_clear(&sites[i].pending.held);
		chains[i] = sites[i].chain;
	}
	TABLE_FOREACH (struct live_block, block, &profile->blocks) {
		struct record *record = &sites[block->stack - 1].pending;
		struct mib_block measured = profile_measure(profile, block, now_ms);

		tally_add_block(&record->live, block->size, 1);
		mib_add_block(&record->held, &chains[block->stack - 1], &measured);
	}
	free(chains);
	return 0;
}

static int report(struct memprofd *profile, enum wire_ending ending)
{
	struct wire_status status = {
		.ending = ending, .exit_status = UNKNOWN, .dropped = profile->dropped};
	int rc = measure_live_blocks(profile);

	profile->next_report_ms = monotonic_ms() + profile->interval_ms;
	stream_begin_report(&profile->stream, wall_ms());
	for (size_t i = 0; rc == 0 && i < BUF_COUNT(&profile->sites, struct site); i++) {
		struct site *site = &BUF_ITEMS(&profile->sites, struct site)[i];

		site->pending.stack = i + 1;
		site->pending.has_live = site->pending.live.count || site->was_live;
		if (record_is_empty(&site->pending))
			continue;
		if (!stream_add_record(&profile->stream, &site->pending)) {
			rc = -ENOMEM;
			break;
		}
		site->was_live = site->pending.live.count;
		record_clear(&site->pending);
	}
	if (rc < 0)
		status.ending = WIRE_RUNNING;
	return stream_end_report(&profile->stream, &status) ? rc : -ENOMEM;
}

/* A thread that was cancelled in a socket call would keep the lock for ever. */
static void pump(struct stream *stream)
{
	int saved_errno = errno, cancel;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
	stream_pump(stream);
	pthread_setcancelstate(cancel, NULL);
	errno = saved_errno;
}

int profile_unlock(struct memprofd *profile, int result)
{
	struct stream *stream = &profile->stream;
	int64_t now_ms = monotonic_ms();
	bool due = now_ms >= profile->next_report_ms;

	if ((due || stream->queue.size) && now_ms >= profile->next_pump_ms) {
		profile->next_pump_ms = now_ms + PUMP_EVERY_MS;
		if (profile->pid == getpid()) {
			if (due && !stream_is_full(stream))
				report(profile, WIRE_RUNNING);
			pump(stream);
		}
	}
	pthread_mutex_unlock(&profile->lock);
	return result;
}

/* Gives up the lock while it waits, so that other threads can go on recording. */
static int wait_until_stored(struct memprofd *profile, int64_t deadline_ms)
{
	struct stream *stream = &profile->stream;
	int64_t number = stream->last_number;

	for (pump(stream); stream->acknowledged < number; pump(stream)) {
		struct pollfd wanted = stream_events(stream);
		int64_t left_ms = deadline_ms - monotonic_ms();

		if (stream->error == EPROTO)
			return -EPROTO;
		if (left_ms <= 0)
			return -ETIMEDOUT;
		pthread_mutex_unlock(&profile->lock);
		poll(&wanted, 1, (int)MIN(left_ms, PUMP_EVERY_MS));
		pthread_mutex_lock(&profile->lock);
	}
	return 0;
}

static int deliver(struct memprofd *profile, enum wire_ending ending, uint32_t timeout_ms)
{
	int64_t deadline_ms = monotonic_ms() + timeout_ms;
	int rc = 0;

	if (profile->pid != getpid())
		return -ECHILD;
	pthread_mutex_lock(&profile->lock);
	if (profile->stream.error != EPROTO)
		profile->stream.retry_ms = 0;
	if (ending == WIRE_RUNNING && stream_is_full(&profile->stream))
		rc = wait_until_stored(profile, deadline_ms);
	if (rc == 0 && (rc = report(profile, ending)) == 0)
		rc = wait_until_stored(profile, deadline_ms);
	pthread_mutex_unlock(&profile->lock);
	return rc;
}

int memprofd_flush(struct memprofd *profile, uint32_t timeout_ms)
{
	return deliver(profile, WIRE_RUNNING, timeout_ms);
}

int memprofd_close(struct memprofd *profile, uint32_t timeout_ms)
{
	int rc;

	if (!profile)
		return 0;
	rc = deliver(profile, WIRE_GOODBYE, timeout_ms);
	for (size_t i = 0; i < BUF_COUNT(&profile->sites, struct site); i++)
		record_clear(&BUF_ITEMS(&profile->sites, struct site)[i].pending);
	buf_free(&profile->sites);
	table_free(&profile->modules);
	table_free(&profile->loaded);
	table_free(&profile->stacks);
	table_free(&profile->blocks);
	stream_free(&profile->stream);
	free(profile);
	return rc;
}

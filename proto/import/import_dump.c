/* Sends another profiler's dump, with what tells the daemon which process wrote it, and when. */
#include <errno.h>
#include <regex.h>
#include <stdlib.h>

#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/import/dump_modules.h"
#include "proto/import/sending.h"
#include "proto/wire/wire_dump.h"

/*
 * Programs below this address are linked to a fixed place. The kernel picks the others' at random.
 */
#define RANDOM_ADDRESSES ((uint64_t)1 << 32)

/* What a file's name says. Each is UNKNOWN if it does not. */
struct dump_name {
	int64_t pid, sequence;
};

static int64_t number_at(const char *name, regmatch_t match)
{
	return match.rm_so < 0 ? UNKNOWN : strtoll(name + match.rm_so, NULL, 10);
}

/* jemalloc writes PREFIX.PID.SEQUENCE.KIND.heap, and gperftools PREFIX[_PID].SEQUENCE.heap. */
static struct dump_name read_name(const char *path)
{
	static const char *const patterns[] = {
		"(\\.([0-9]{1,7}))\\.([0-9]{1,18})\\.(f|[imu][0-9]+)\\.heap",
		"(_([0-9]{1,7}))?\\.([0-9]{4,6})\\.heap"};
	struct dump_name found = {UNKNOWN, UNKNOWN};
	const char *name = text_basename(path);

	for (size_t i = 0; i < COUNT_OF(patterns) && found.sequence == UNKNOWN; i++) {
		regmatch_t parts[4];
		regex_t pattern;

		if (regcomp(&pattern, patterns[i], REG_EXTENDED) != 0)
			continue;
		if (regexec(&pattern, name, COUNT_OF(parts), parts, 0) == 0)
			found = (struct dump_name){number_at(name, parts[2]),
						   number_at(name, parts[3])};
		regfree(&pattern);
	}
	return found;
}

/* One address that is random for each process and never moves, as a library's can; or 0. */
static uint64_t random_address(const struct heap_dump *dump)
{
	const struct dump_mapping *all = BUF_ITEMS(&dump->mappings, struct dump_mapping);
	const struct dump_mapping *program = dump_program(dump);
	uint64_t loader = 0;

	if (program && program->start >= RANDOM_ADDRESSES)
		return program->start;
	if (dump->stack_end)
		return dump->stack_end;
	for (size_t i = 0; i < BUF_COUNT(&dump->mappings, struct dump_mapping); i++) {
		if (strcmp(all[i].path, "[vdso]") == 0)
			return all[i].start;
		if (!loader && strncmp(text_basename(all[i].path), "ld-", 3) == 0)
			loader = all[i].start;
	}
	return loader;
}

/* Profiles of different spans of time do add up, so each span counts as a process of its own. */
static uint64_t layout_of(const struct heap_dump *dump)
{
	const struct dump_mapping *program = dump_program(dump);
	const uint64_t parts[] = {random_address(dump), (uint64_t)dump->since_ms};

	return hash64(parts, sizeof parts,
		      program ? hash64(program->build_id.bytes, program->build_id.size, 0) : 0);
}

/* Without a program, it is the file's name up to its first dot or digit: heap-2.pb gives "heap". */
static struct slice default_service(const struct heap_dump *dump, const char *path)
{
	const struct dump_mapping *program = dump_program(dump);
	const char *name = text_basename(program ? program->path : path);
	size_t size = program ? strlen(name) : strcspn(name, ".0123456789");

	while (!program && size && strchr("-_ ", name[size - 1]))
		size--;
	return size ? (struct slice){(const uint8_t *)name, MIN(size, WIRE_MAX_NAME)}
		    : slice_of_text("imported");
}

static void send_stacks(struct dump_modules *modules, struct import_held *held)
{
	const struct table *stacks = &modules->dump->stacks;
	struct importer *importer = modules->importer;

	for (size_t next = 0; next < stacks->count && !importer->channel.error;) {
		size_t end = MIN(next + WIRE_MAX_RECORDS, stacks->count);

		buf_truncate(&importer->batch, 0);
		wire_begin_batch(&importer->batch, 1, 0);
		for (; next < end; next++) {
			const struct dump_stack *stack = table_at(stacks, next);
			struct record record = {stack->key, stack->allocated, .live = stack->live,
						.has_live = stack->live.count};
			struct wire_stack sent;

			sent.id = stack->key;
			dump_modules_translate(modules, stack, &sent);
			wire_put_stack(&importer->channel.output, &sent);
			wire_put_record(&importer->batch, &importer->schema, &record);
			tally_add(&held->allocated, &stack->allocated);
			tally_add(&held->live, &stack->live);
		}
		sending_put_batch(importer);
	}
}

static void send_dump(struct dump_modules *modules, const struct import_source *source,
		      struct import_result *result)
{
	const struct heap_dump *dump = modules->dump;
	const struct dump_mapping *program = dump_program(dump);
	struct importer *importer = modules->importer;
	struct import_series series = {
		.source = source,
		.service = default_service(dump, source->path),
		.build_id = dump_modules_program_id(modules),
		.schema = {.sample_bytes = dump->sample_bytes, .dump_traits = dump->traits}};
	struct dump_name name = read_name(source->path);
	/* An idle process writes the same bytes again, and so may a forked one. */
	struct hash128 digest =
		digest_join(hash128(source->content.data, source->content.size),
			    (struct hash128){(uint64_t)name.pid, (uint64_t)name.sequence});
	struct wire_dump end = {
		.number = (int64_t)BUF_COUNT(&importer->batches, struct import_batch) + 1,
		.time_ms = MIN(source->is_time_given || dump->time_ms == UNKNOWN ? source->time_ms
										 : dump->time_ms,
			       TIME_MAX_MS),
		.digest = {(const uint8_t *)&digest, sizeof digest},
		.layout = layout_of(dump),
		.pid = name.pid,
		.program = program ? program->path : ""};

	sending_greet_anew(importer, &series);
	send_stacks(modules, &result->held);
	end.rank = dump->traits & DUMP_LACKS_ALLOCATED ? name.sequence + 1
						       : result->held.allocated.bytes;
	wire_put_dump(&importer->channel.output, &end);
	importer->channel.output.failed |= !buf_push(&importer->batches, &(struct import_batch){0},
						     sizeof(struct import_batch));
	channel_flush(&importer->channel);
	result->held.traits = dump->traits;
	result->held.layout = hash64(series.service.data, series.service.size, end.layout);
	result->held.pid = name.pid;
	result->held.is_anonymous = !random_address(dump) && dump->since_ms == UNKNOWN;
	result->held.lacks_program = modules->lacks_program;
	result->held.lacks_library = modules->lacks_library;
}

int import_dump(struct importer *importer, const struct import_source *source, dump_reader *read,
		struct import_result *result, struct problem *problem)
{
	struct heap_dump dump = heap_dump_new();
	struct dump_modules modules = {0};
	int rc = read(&dump, source->content, problem);

	if (rc == 0 && !dump_modules_find(&modules, importer, &dump))
		rc = problem_set(problem, -ENOMEM, "out of memory");
	if (rc == 0)
		send_dump(&modules, source, result);
	dump_modules_free(&modules);
	heap_dump_free(&dump);
	return rc;
}

/* Sends a raw MemProf profile. */
#include <errno.h>

#include "proto/base/clock.h"
#include "proto/base/spans.h"
#include "proto/import/sending.h"

#define LLVM_DEFAULT_DEPTH 30

/* A segment of the dump being sent. PCs in a segment without a build id belong to no module. */
struct mapping {
	struct raw_segment segment;
	uint64_t bias;
	uint64_t code_address;
	uint64_t module; /* its id in this batch; 0 until a stack uses it */
};

struct stack_chain {
	uint64_t key;
	struct mib_chain chain;
};

struct sender {
	struct importer *importer;
	const struct raw_file *file;
	const struct raw_dump *dump;
	struct import_series series;
	struct buf mappings, spans;
	struct table chains; /* from one dump to the next of the same process */
	uint64_t program_start;
};

static struct mapping map_segment(const struct sender *sender, size_t index)
{
	struct raw_segment segment = raw_segment(sender->dump, index);
	struct mapping mapping = {segment, segment.offset, segment.start - segment.offset, 0};
	const struct binary *binary =
		segment.build_id.size ? NULL
				      : binaries_fitting(&sender->importer->binaries, sender->file,
							 sender->dump, &segment);

	if (binary) {
		mapping.segment.build_id = binary->id;
		mapping.bias = binary_bias(binary, sender->dump, &segment);
		mapping.code_address = binary->code.p_vaddr;
	}
	return mapping;
}

/* The first segment is the program's, also in dumps that sort their segments by address. */
static struct build_id find_program(const struct sender *sender)
{
	return sender->dump->segment_count ? map_segment(sender, 0).segment.build_id
					   : (struct build_id){0};
}

static int check_programs(struct sender *sender, struct problem *problem)
{
	for (size_t i = 0; i < BUF_COUNT(&sender->file->dumps, struct raw_dump); i++) {
		sender->dump = &BUF_ITEMS(&sender->file->dumps, struct raw_dump)[i];
		if (!sender->dump->entry_count || find_program(sender).size)
			continue;
		if (raw_has_build_ids(sender->dump))
			return problem_set(
				problem, -ENOEXEC,
				"its program has no build id; import it with --binary and "
				"the one executable that wrote it");
		return problem_set(problem, -ENOEXEC,
				   "raw version %u has no build ids; import it with --binary and "
				   "the one executable that wrote it",
				   sender->dump->version);
	}
	return 0;
}

static bool map_segments(struct sender *sender)
{
	const struct mapping *program;

	buf_truncate(&sender->mappings, 0);
	buf_truncate(&sender->spans, 0);
	for (size_t i = 0; i < sender->dump->segment_count; i++) {
		struct mapping mapping = map_segment(sender, i);

		buf_put(&sender->mappings, &mapping, sizeof mapping);
		if (mapping.segment.build_id.size)
			spans_add(&sender->spans, mapping.segment.start, mapping.segment.end, i, 0);
	}
	if (sender->mappings.failed || sender->spans.failed)
		return false;
	spans_sort(&sender->spans);
	program = sender->mappings.size ? BUF_ITEMS(&sender->mappings, struct mapping)
					: &(struct mapping){0};
	sender->series.build_id = program->segment.build_id;
	if (program->segment.start != sender->program_start)
		table_free(&sender->chains);
	sender->program_start = program->segment.start;
	return true;
}

static struct mapping *mapping_at(struct sender *sender, uint64_t pc)
{
	const struct span *span = spans_find(&sender->spans, pc);
	struct mapping *mapping =
		span ? &BUF_ITEMS(&sender->mappings, struct mapping)[span->value] : NULL;

	if (mapping && !mapping->module)
		mapping->module = sending_module(
			sender->importer,
			(struct wire_module){.build_id = build_id_bytes(&mapping->segment.build_id),
					     .has_code_address = true,
					     .code_address = mapping->code_address});
	return mapping;
}

static uint64_t send_stack(struct sender *sender, const struct raw_entry *entry)
{
	/* The first PC is within the runtime's own malloc. */
	size_t first = raw_depth(entry) > 1;
	const struct mapping *mapping = NULL;
	struct wire_stack stack;

	stack.cut = raw_depth(entry) - first > WIRE_MAX_DEPTH;
	stack.depth = MIN(raw_depth(entry) - first, WIRE_MAX_DEPTH);
	for (size_t i = 0; i < stack.depth; i++) {
		uint64_t pc = raw_pc(entry, first + i);

		if (!mapping || pc < mapping->segment.start || pc >= mapping->segment.end)
			mapping = mapping_at(sender, pc);
		stack.frames[i] = mapping ? (struct wire_frame){mapping->module, pc - mapping->bias}
					  : (struct wire_frame){0};
	}
	return sending_stack(sender->importer, &stack);
}

/* Returns a bound on the record's size. */
static size_t send_entry(struct sender *sender, const struct raw_entry *entry,
			 struct import_batch *batch)
{
	struct importer *importer = sender->importer;
	struct stack_chain alone = {0}, *chain = &alone;
	struct record record = {0};
	size_t bound;

	if (BUF_COUNT(&sender->file->dumps, struct raw_dump) > 1)
		chain = table_insert(&sender->chains, &entry->stack_id, NULL);
	if (!chain || !raw_mib(sender->dump, entry, &chain->chain, &record.freed))
		importer->batch.failed = true;
	if (!mib_is_empty(&record.freed)) {
		record.stack = send_stack(sender, entry);
		record.allocated.count = record.freed.AllocCount;
		record.allocated.bytes = record.freed.TotalSize;
		wire_put_record(&importer->batch, &importer->schema, &record);
		batch->allocs = saturating_add(batch->allocs, record.allocated.count);
		batch->alloc_bytes = saturating_add(batch->alloc_bytes, record.allocated.bytes);
	}
	bound = RECORD_BYTES_BOUND + record.freed.buckets * VARINT_MAX_BYTES;
	mib_clear(&record.freed);
	return bound;
}

static void send_dump(struct sender *sender, int64_t time_ms, struct hash128 digest)
{
	const struct raw_entry *entries = raw_entries(sender->file, sender->dump);
	struct importer *importer = sender->importer;
	size_t next = 0;

	sender->series.program =
		binaries_of_build(&importer->binaries, &sender->series.build_id, NULL);
	sender->series.schema.histograms = sender->dump->histograms;
	wire_schema_set_fields(&sender->series.schema, raw_fields(sender->dump));
	do {
		struct import_batch batch = {0};
		size_t first = next, bound = 0;

		sending_begin(importer, &sender->series, sender->dump->segment_count, time_ms,
			      digest_join(digest, (struct hash128){first, 0}));
		for (size_t i = 0; i < sender->dump->segment_count; i++)
			BUF_ITEMS(&sender->mappings, struct mapping)[i].module = 0;
		while (next < sender->dump->entry_count && !sending_is_full(next - first, bound))
			bound += send_entry(sender, &entries[next++], &batch);
		sending_end(importer, &batch);
	} while (next < sender->dump->entry_count && !importer->channel.error);
}

static bool may_be_cut(const struct raw_file *file)
{
	size_t deepest = 0;

	for (size_t i = 0; i < BUF_COUNT(&file->entries, struct raw_entry); i++)
		deepest = MAX(deepest, raw_depth(&BUF_ITEMS(&file->entries, struct raw_entry)[i]));
	return deepest == LLVM_DEFAULT_DEPTH;
}

/*
 * A dump's digest also covers the dumps before it, so a file that has grown adds only its new
 * dumps. The dumps are dated a millisecond apart, so that they merge in their order.
 */
static void send_dumps(struct sender *sender, struct import_result *result)
{
	int64_t time_ms = MIN(sender->series.source->time_ms, wall_ms() - (int64_t)result->dumps);
	struct hash128 digest = {0};

	for (size_t i = 0; i < result->dumps && !sender->importer->channel.error; i++) {
		sender->dump = &BUF_ITEMS(&sender->file->dumps, struct raw_dump)[i];
		digest = digest_join(digest,
				     hash128(sender->dump->bytes.data, sender->dump->bytes.size));
		if (!map_segments(sender)) {
			sender->importer->channel.output.failed = true;
			return;
		}
		send_dump(sender, time_ms + (int64_t)i, digest);
		result->lacks_binary |= sender->dump->entry_count && !sender->series.program;
	}
}

int import_raw(struct importer *importer, const struct import_source *source,
	       struct import_result *result, struct problem *problem)
{
	struct raw_file file = {0};
	struct sender sender = {importer, &file, .series = {.source = source},
				.chains = TABLE_OF(struct stack_chain)};
	int rc;

	if ((rc = raw_read(&file, source->content, problem)) == 0 &&
	    (rc = check_programs(&sender, problem)) == 0) {
		result->dumps = BUF_COUNT(&file.dumps, struct raw_dump);
		result->may_be_cut = may_be_cut(&file);
		send_dumps(&sender, result);
	}
	buf_free(&sender.mappings);
	buf_free(&sender.spans);
	table_free(&sender.chains);
	raw_free(&file);
	return rc;
}

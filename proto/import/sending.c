#include "proto/import/sending.h"

#include <assert.h>
#include <unistd.h>

#include "proto/base/text.h"

/* After this many stacks the importer greets again, which lets both sides forget them. */
#define STACKS_PER_GREETING 50000
#define FLUSH_AT_BYTES ((size_t)64 << 10)

/* A module by its build id, or a stack by its frames. The id is the entry's index plus 1. */
struct defined {
	struct hash128 key;
};

/* The program's name; without a program, the file's name up to its first dot. */
static struct slice default_service(const struct import_series *series)
{
	const char *name =
		text_basename(series->program ? series->program->path : series->source->path);
	size_t size = series->program ? strlen(name) : strcspn(name, ".");

	return size ? (struct slice){(const uint8_t *)name, MIN(size, WIRE_MAX_NAME)}
		    : slice_of_text("imported");
}

static void greet(struct importer *importer, const struct import_series *series, size_t modules)
{
	struct buf *out = &importer->channel.output, *greeting = &importer->greeting;
	struct wire_hello hello = importer->names;
	size_t start = out->size;
	struct slice sent;

	if (!hello.service.size)
		hello.service = series->service.size ? series->service : default_service(series);
	hello.build_id = build_id_bytes(&series->build_id);
	hello.schema = series->schema;
	hello.schema.imported = true;
	wire_put_hello(out, &hello);
	if (out->failed)
		return;
	sent = (struct slice){out->data + start, out->size - start};
	if (slice_equal(sent, (struct slice){greeting->data, greeting->size}) &&
	    importer->stacks.count < STACKS_PER_GREETING &&
	    importer->modules.count + modules <= WIRE_MAX_MODULES) {
		out->size = start;
		return;
	}
	buf_truncate(greeting, 0);
	buf_put(greeting, sent.data, sent.size);
	importer->schema = hello.schema;
	table_free(&importer->modules);
	table_free(&importer->stacks);
	importer->modules = importer->stacks = TABLE_OF(struct defined);
}

void sending_greet_anew(struct importer *importer, const struct import_series *series)
{
	buf_truncate(&importer->greeting, 0);
	greet(importer, series, 0);
}

void sending_begin(struct importer *importer, const struct import_series *series, size_t modules,
		   int64_t time_ms, struct hash128 digest)
{
	assert(modules <= WIRE_MAX_MODULES);
	greet(importer, series, modules);
	buf_truncate(&importer->batch, 0);
	wire_begin_batch(&importer->batch,
			 (int64_t)BUF_COUNT(&importer->batches, struct import_batch) + 1, time_ms);
	wire_put_digest(&importer->batch, &digest);
}

/*
 * The daemon recognises a repeated import by each batch's digest. So where a batch ends must depend
 * only on the file, and must stay the same in every release.
 */
bool sending_is_full(size_t records, size_t bound)
{
	return records == WIRE_MAX_RECORDS || bound > WIRE_MAX_PAYLOAD / 2;
}

static uint64_t id_of(struct importer *importer, struct table *table, struct hash128 key,
		      bool *added)
{
	struct defined *defined = table_insert(table, &key, added);

	if (defined)
		return table_index(table, defined) + 1;
	importer->channel.output.failed = true;
	return *added = false;
}

uint64_t sending_module(struct importer *importer, struct wire_module module)
{
	struct build_id build_id = build_id_of(module.build_id);
	const struct binary *binary = binaries_of_build(&importer->binaries, &build_id, NULL);
	bool added;

	module.id =
		id_of(importer, &importer->modules, hash128(build_id.bytes, build_id.size), &added);
	if (!added)
		return module.id;
	if (binary)
		module.path = slice_of_text(binary->path);
	wire_put_module(&importer->channel.output, &module);
	for (; binary; binary = binaries_of_build(&importer->binaries, &build_id, binary)) {
		int fd = binaries_open(&importer->binaries, binary->path);

		if (fd >= 0) {
			channel_send_file(&importer->channel, module.id, fd);
			close(fd);
		}
	}
	return module.id;
}

uint64_t sending_stack(struct importer *importer, struct wire_stack *stack)
{
	struct hash128 key = hash128(stack->frames, stack->depth * sizeof stack->frames[0]);
	bool added;

	assert(stack->depth <= WIRE_MAX_DEPTH);
	key.low += stack->cut;
	stack->id = id_of(importer, &importer->stacks, key, &added);
	if (added)
		wire_put_stack(&importer->channel.output, stack);
	return stack->id;
}

void sending_put_batch(struct importer *importer)
{
	struct buf *out = &importer->channel.output;

	wire_end(&importer->batch, 0);
	buf_put(out, importer->batch.data, importer->batch.size);
	out->failed |= importer->batch.failed;
	if (out->size >= FLUSH_AT_BYTES || out->failed)
		channel_flush(&importer->channel);
}

void sending_end(struct importer *importer, const struct import_batch *batch)
{
	importer->channel.output.failed |= !buf_push(&importer->batches, batch, sizeof *batch);
	sending_put_batch(importer);
}

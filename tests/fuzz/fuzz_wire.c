/* A sender's stream. Each record that is accepted must come through encoding again unchanged. */
#include <stdlib.h>

#include "proto/wire/wire.h"

static void encode(struct buf *out, const struct wire_schema *schema, const struct record *record)
{
	size_t start = wire_begin_batch(out, 1, 0);

	wire_put_record(out, schema, record);
	wire_end(out, start);
}

static void check_round_trip(const struct wire_schema *schema, const struct record *record)
{
	struct buf first = {0}, second = {0};
	struct record again = {0};
	struct wire_message message;
	struct wire_batch batch;
	struct cursor in;
	bool found;

	encode(&first, schema, record);
	in = cursor_over((struct slice){first.data, first.size});
	if (wire_next_message(&in, &message) != 1 || wire_get_batch(message.payload, &batch) ||
	    wire_next_record(&batch, schema, &again, &found))
		abort();
	encode(&second, schema, &again);
	if (!slice_equal((struct slice){first.data, first.size},
			 (struct slice){second.data, second.size}))
		abort();
	record_clear(&again);
	buf_free(&first);
	buf_free(&second);
}

static const char *read_batch(struct slice payload, const struct wire_schema *schema)
{
	struct record record = {0};
	struct mib merged = {0};
	struct wire_batch batch;
	const char *wrong = wire_get_batch(payload, &batch);

	for (bool found = true; !wrong && found; record_clear(&record)) {
		if ((wrong = wire_next_record(&batch, schema, &record, &found)) || !found)
			continue;
		/* A tag that this release lacks is dropped, so it cannot be encoded again. */
		if (!memchr(schema->tags, 0, schema->count))
			check_round_trip(schema, &record);
		mib_merge(&merged, &record.freed);
		mib_merge(&merged, &record.held);
	}
	mib_clear(&merged);
	return wrong;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor in = cursor_over((struct slice){data, size});
	struct wire_hello hello = {0};
	struct wire_message message;
	struct wire_module module;
	struct wire_stack stack;
	const char *wrong = NULL;

	while (!wrong && wire_next_message(&in, &message) > 0) {
		if (message.type == WIRE_HELLO)
			wrong = wire_get_hello(message.payload, &hello);
		else if (message.type == WIRE_MODULE)
			wrong = wire_get_module(message.payload, &module);
		else if (message.type == WIRE_STACK)
			wrong = wire_get_stack(message.payload, &stack);
		else if (message.type == WIRE_BATCH)
			wrong = read_batch(message.payload, &hello.schema);
	}
	return 0;
}

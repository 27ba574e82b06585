/* Any bytes as a shared table, read twice. It changes in between, and while it is being read. */
#include <stdlib.h>

#include "proto/wire/shared_reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct changing_table {
	uint8_t *bytes;
	size_t size;
	uint64_t random; /* 0: it stands still */
};

static bool read_table(void *argument, int64_t offset, void *out, size_t size)
{
	struct changing_table *table = argument;

	if (offset < 0)
		abort();
	if ((size_t)offset > table->size || size > table->size - (size_t)offset)
		return false;
	memcpy(out, table->bytes + offset, size);
	if (table->random) {
		table->random = table->random * 6364136223846793005 + 1442695040888963407;
		table->bytes[(table->random >> 32) % table->size] = (uint8_t)(table->random >> 24);
	}
	return true;
}

/* No mutation would ever find a checksum by itself. */
static void mend_checksums(struct changing_table *table, const struct shared_header *header)
{
	struct shared_entry entry = {0};

	for (size_t at = header->header_bytes; at + sizeof entry <= table->size;
	     at += MAX(entry.bytes, SHARED_ALIGNMENT)) {
		size_t copy = at + sizeof entry + offsetof(struct shared_context, copies);
		uint64_t checksum;

		memcpy(&entry, table->bytes + at, sizeof entry);
		if (entry.kind != SHARED_CONTEXT || copy + header->figures_bytes > table->size)
			continue;
		checksum = shared_checksum(table->bytes + copy, header->figures_bytes);
		memcpy(table->bytes + copy, &checksum, sizeof checksum);
	}
}

/* Whatever the table holds, the output is whole messages, and only of these types. */
static void check_messages(const struct buf *out)
{
	struct cursor in = cursor_over((struct slice){out->data, out->size});
	struct wire_message message;

	while (wire_next_message(&in, &message) > 0)
		if (message.type != WIRE_MODULE && message.type != WIRE_STACK &&
		    message.type != WIRE_BATCH)
			abort();
	if (in.left)
		abort();
}

static void read_all(struct changing_table *table, struct buf *seen, struct buf *sent)
{
	struct shared_reading reading = {{read_table, table},  .age_ms = 1000,
					 .seen = seen,	       .sent = sent,
					 .repeats_live = true, .updates_sent = true};
	struct buf out = {0};

	reading.schema.sample_bytes = 1;
	wire_schema_set_fields(&reading.schema, mib_fields_known_by(MIB_BLOCKS | MIB_EVERY_BLOCK));
	if (shared_read_header(reading.source, &reading.header))
		return;
	mend_checksums(table, &reading.header);
	shared_read_hello(reading.source, &reading.header, &out);
	for (buf_truncate(&out, 0); !reading.is_done && !shared_read_some(&reading, &out);
	     buf_truncate(&out, 0))
		check_messages(&out);
	buf_free(&out);
	shared_reading_free(&reading);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct changing_table table = {malloc(size + 1), size, 0};
	struct buf seen = {0}, sent = {0};

	if (!table.bytes)
		return 0;
	memcpy(table.bytes, data, size);
	read_all(&table, &seen, NULL);
	table.random = size ? 1 + (uint64_t)data[size - 1] : 0;
	read_all(&table, &seen, &sent);
	buf_free(&seen);
	buf_free(&sent);
	free(table.bytes);
	return 0;
}

/* Decodes a host's request, and checks that a batch that is accepted survives another round. */
#include <stdlib.h>

#include "proto/fleet/batch.h"
#include "proto/fleet/definitions.h"

static void encode_twice(struct batch_header *header, const struct delta *delta)
{
	struct buf first = {0}, second = {0};
	struct delta again = delta_new();
	struct batch_header same;

	batch_encode(&first, header, delta);
	if (first.failed || batch_decode((struct slice){first.data, first.size}, &same, &again))
		abort();
	batch_encode(&second, &same, &again);
	if (again.rows.count != delta->rows.count || second.failed)
		abort();
	delta_free(&again);
	buf_free(&first);
	buf_free(&second);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct slice content = {data, size}, unpacked;
	struct delta delta = delta_new();
	struct batch_header header;
	struct buf inflated = {0};
	struct problem problem;

	if (fleet_unpack(content, &inflated, &unpacked, &problem) == 0)
		content = unpacked;
	definitions_read(content, NULL, NULL);
	if (!batch_decode(content, &header, &delta))
		encode_twice(&header, &delta);
	delta_free(&delta);
	buf_free(&inflated);
	return 0;
}

/* Reads a raw profile, and checks that what it writes of it reads back the same. */
#include <stdlib.h>

#include "proto/formats/raw.h"

static int64_t count_blocks(const struct raw_file *file, struct raw_writer *writer)
{
	int64_t blocks = 0;

	for (size_t i = 0; i < BUF_COUNT(&file->dumps, struct raw_dump); i++) {
		const struct raw_dump *dump = &BUF_ITEMS(&file->dumps, struct raw_dump)[i];

		for (size_t j = 0; writer && !i && j < dump->segment_count; j++) {
			struct raw_segment segment = raw_segment(dump, j);

			raw_put_segment(writer, &segment);
		}
		for (size_t j = 0; j < dump->entry_count; j++) {
			const struct raw_entry *entry = &raw_entries(file, dump)[j];
			uint64_t pc = raw_depth(entry) ? raw_pc(entry, raw_depth(entry) - 1) : 0;
			struct mib mib;

			raw_mib(dump, entry, &(struct mib_chain){0}, &mib);
			blocks += mib.AllocCount;
			if (writer)
				raw_put_entry(writer, &mib, &pc, 1);
			mib_clear(&mib);
		}
	}
	return blocks;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct raw_file file = {0}, again = {0};
	struct raw_writer writer = {0};
	struct problem problem;
	struct buf out = {0};

	if (raw_read(&file, (struct slice){data, size}, &problem) == 0) {
		int64_t blocks = count_blocks(&file, &writer);

		raw_finish(&writer, &out);
		if (raw_read(&again, (struct slice){out.data, out.size}, &problem) < 0 ||
		    count_blocks(&again, NULL) != blocks)
			abort();
	}
	if (file.entries.size + file.dumps.size > 2 * size + sizeof(struct raw_entry))
		abort();
	raw_free(&file);
	raw_free(&again);
	buf_free(&out);
	return 0;
}

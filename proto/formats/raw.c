#include "proto/formats/raw.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>

#include "proto/base/table.h"
#include "proto/formats/narrow.h"
#include "proto/formats/plain_text.h"

#define WORD sizeof(uint64_t)
#define HEADER_SIZE (6 * WORD)
#define NEWEST_VERSION 5
#define WRITTEN_VERSION 4
#define VERSION_1_FIELDS 19
#define FIELDS_SIZE 132

static const uint8_t magic[WORD] = {0x81, 'r', 'f', 'o', 'r', 'p', 'm', 0xff};

struct stack_entry {
	uint64_t key;
	struct slice pcs;
};

static size_t segment_size(unsigned version)
{
	return version >= 3 ? 64 : 56;
}

static size_t block_size(unsigned version)
{
	return version >= 4 ? 144 : version >= 2 ? FIELDS_SIZE : 100;
}

static size_t bucket_size(unsigned version)
{
	return version == 4 ? sizeof(uint64_t) : sizeof(uint16_t);
}

/* The offset of the next dump, even if the bytes end within its magic. Without one, their size. */
static size_t find_dump(struct slice bytes)
{
	const uint8_t *found = bytes.size ? memmem(bytes.data, bytes.size, magic, WORD) : NULL;

	if (found)
		return (size_t)(found - bytes.data);
	for (size_t size = MIN(bytes.size, WORD - 1); size; size--)
		if (memcmp(bytes.data + bytes.size - size, magic, size) == 0)
			return bytes.size - size;
	return bytes.size;
}

bool raw_is_in(struct slice bytes)
{
	size_t start = find_dump(bytes);

	return start < bytes.size && text_is_plain((struct slice){bytes.data, start});
}

static struct slice take_array(struct cursor *in, uint64_t count, size_t size)
{
	return cursor_take(in, count > in->left / size ? UINT64_MAX : count * size);
}

static const char *read_segments(struct raw_dump *dump, struct cursor in)
{
	dump->segment_count = cursor_fixed(&in, WORD);
	dump->segments = take_array(&in, dump->segment_count, segment_size(dump->version));
	if (in.failed)
		return "its segments overrun their section";
	if (dump->segment_count >= WIRE_MAX_MODULES)
		return "it has more than 4095 segments";
	for (size_t i = 0; i < dump->segment_count && raw_has_build_ids(dump); i++) {
		struct cursor id =
			cursor_at(dump->segments, i * segment_size(dump->version) + 3 * WORD);

		if (cursor_fixed(&id, WORD) > RAW_MAX_BUILD_ID)
			return "a build id is longer than 32 bytes";
	}
	return NULL;
}

static const char *read_stacks(struct table *stacks, struct cursor in)
{
	for (uint64_t count = cursor_fixed(&in, WORD); count && !in.failed; count--) {
		uint64_t id = cursor_fixed(&in, WORD);
		struct slice pcs = take_array(&in, cursor_fixed(&in, WORD), WORD);
		bool added = false;
		struct stack_entry *stack = in.failed ? NULL : table_insert(stacks, &id, &added);

		if (stack && !added && !slice_equal(stack->pcs, pcs))
			return "one id names two stacks";
		if (stack)
			stack->pcs = pcs;
		else
			cursor_fail(&in);
	}
	return in.failed ? "its stacks overrun their section" : NULL;
}

static uint64_t bucket_count(unsigned version, struct slice block)
{
	struct cursor in = cursor_at(block, FIELDS_SIZE);

	return version >= 4 ? cursor_fixed(&in, sizeof(uint32_t)) : 0;
}

static const char *read_entries(struct raw_file *file, struct raw_dump *dump,
				const struct table *stacks, struct cursor in)
{
	dump->first_entry = BUF_COUNT(&file->entries, struct raw_entry);
	dump->entry_count = cursor_fixed(&in, WORD);
	for (size_t i = 0; i < dump->entry_count && !in.failed; i++) {
		struct raw_entry entry = {.stack_id = cursor_fixed(&in, WORD)};
		const struct stack_entry *stack = table_find(stacks, &entry.stack_id);
		uint64_t buckets;

		entry.mib = cursor_take(&in, block_size(dump->version));
		buckets = bucket_count(dump->version, entry.mib);
		entry.mib.size += take_array(&in, buckets, bucket_size(dump->version)).size;
		dump->histograms |= buckets > 0;
		if (!stack && !in.failed)
			return "a MIB has no stack";
		if (stack)
			entry.pcs = stack->pcs;
		buf_put(&file->entries, &entry, sizeof entry);
	}
	return in.failed ? "its MIBs overrun their section" : NULL;
}

static const char *read_sections(struct raw_file *file, struct raw_dump *dump,
				 const uint64_t *offsets)
{
	struct table stacks = TABLE_OF(struct stack_entry);
	struct cursor sections[3];
	const char *wrong;

	for (size_t i = 0; i < COUNT_OF(sections); i++) {
		uint64_t end = i + 1 < COUNT_OF(sections) ? offsets[i + 1] : dump->bytes.size;

		if (offsets[i] < HEADER_SIZE || offsets[i] > end || end > dump->bytes.size)
			return "its sections are out of order";
		sections[i] = cursor_at((struct slice){dump->bytes.data, end}, offsets[i]);
	}
	if (!(wrong = read_segments(dump, sections[0])) &&
	    !(wrong = read_stacks(&stacks, sections[2])))
		wrong = read_entries(file, dump, &stacks, sections[1]);
	table_free(&stacks);
	return wrong;
}

static int read_dump(struct raw_file *file, struct cursor *in, struct problem *problem)
{
	struct {
		uint64_t magic, version, size, offsets[3];
	} header;
	struct cursor ahead = *in;
	struct raw_dump dump = {0};
	const char *wrong;

	cursor_copy(&ahead, &header, sizeof header);
	if (ahead.failed)
		return problem_set(problem, -ENODATA, "it is truncated within a header");
	if (!header.version || header.version > NEWEST_VERSION)
		return problem_set(problem, -ENOTSUP,
				   "it has raw version %" PRIu64 ", and this release reads 1 to 5; "
				   "upgrade memprofd",
				   header.version);
	if (header.size > in->left)
		return problem_set(problem, -ENODATA,
				   "it is truncated: a dump has %zu of its %" PRIu64 " bytes",
				   in->left, header.size);
	dump.version = (unsigned)header.version;
	dump.bytes = cursor_take(in, header.size);
	if ((wrong = read_sections(file, &dump, header.offsets)))
		return problem_set(problem, -EINVAL, "it is damaged: %s", wrong);
	buf_put(&file->dumps, &dump, sizeof dump);
	if (file->dumps.failed || file->entries.failed)
		return problem_set(problem, -ENOMEM, "out of memory");
	return 0;
}

/* The runtime prints its statistics into the same file, before, between or after the dumps. */
int raw_read(struct raw_file *file, struct slice bytes, struct problem *problem)
{
	struct cursor in = cursor_over(bytes);
	int rc = 0;

	while (rc == 0 && in.left) {
		if (!text_is_plain(cursor_take(&in, find_dump((struct slice){in.at, in.left}))))
			return problem_set(
				problem, -EINVAL,
				"it is damaged: it has bytes that are neither a dump nor text");
		if (in.left)
			rc = read_dump(file, &in, problem);
	}
	if (rc == 0 && !file->dumps.size)
		return problem_set(problem, -ENODATA, "it holds no profile");
	return rc;
}

void raw_free(struct raw_file *file)
{
	buf_free(&file->dumps);
	buf_free(&file->entries);
}

struct raw_segment raw_segment(const struct raw_dump *dump, size_t index)
{
	struct cursor in = cursor_at(dump->segments, index * segment_size(dump->version));
	struct raw_segment segment = {0};

	assert(index < dump->segment_count);
	segment.start = cursor_fixed(&in, WORD);
	segment.end = cursor_fixed(&in, WORD);
	segment.offset = cursor_fixed(&in, WORD);
	if (raw_has_build_ids(dump))
		segment.build_id = build_id_of(cursor_take(&in, cursor_fixed(&in, WORD)));
	return segment;
}

uint32_t raw_fields(const struct raw_dump *dump)
{
	/* The last field of version 1, DataTypeId, can hold junk. */
	return (1U << (dump->version == 1 ? VERSION_1_FIELDS - 1 : MIB_FIELD_COUNT)) - 1;
}

static bool read_histogram(unsigned version, struct slice block, struct mib *mib)
{
	struct cursor in = cursor_at(block, block_size(version));

	if (!mib_reserve_buckets(mib, bucket_count(version, block)))
		return false;
	for (size_t i = 0; i < mib->buckets; i++) {
		uint64_t value = cursor_fixed(&in, bucket_size(version));

		mib->histogram[i] =
			saturate(version == 4 ? value : (value & 0xfff) << (value >> 12));
	}
	return true;
}

bool raw_mib(const struct raw_dump *dump, const struct raw_entry *entry, struct mib_chain *chain,
	     struct mib *mib)
{
	struct cursor in = cursor_over(entry->mib);

	*mib = (struct mib){0};
#define X(tag, name, bits, ...) mib->name = saturate(cursor_fixed(&in, (bits) / 8));
	MIB_FIELDS(X)
#undef X
	if (dump->version == 1) {
		for (size_t i = VERSION_1_FIELDS - 1; i < MIB_FIELD_COUNT; i++)
			mib->field[i] = UNKNOWN;
		/*
		 * LLVM's runtime of that version merged these two as minimums, so they are wrong.
		 */
		if (mib->AllocCount > 1)
			mib->MaxSize = mib->MaxAccessCount = UNKNOWN;
	}
	mib_follow(chain, mib);
	if (mib->AllocCpuId == NARROW_NO_CPU)
		mib->AllocCpuId = UNKNOWN;
	if (mib->DeallocCpuId == NARROW_NO_CPU)
		mib->DeallocCpuId = UNKNOWN;
	return read_histogram(dump->version, entry->mib, mib);
}

void raw_put_segment(struct raw_writer *writer, const struct raw_segment *segment)
{
	uint64_t id_size = segment->build_id.size <= RAW_MAX_BUILD_ID ? segment->build_id.size : 0;
	const uint64_t words[] = {segment->start, segment->end, segment->offset, id_size};
	uint8_t id[RAW_MAX_BUILD_ID] = {0};

	memcpy(id, segment->build_id.bytes, id_size);
	buf_put(&writer->segments, words, sizeof words);
	buf_put(&writer->segments, id, sizeof id);
	writer->segment_count++;
}

void raw_put_entry(struct raw_writer *writer, const struct mib *mib, const uint64_t *pcs,
		   size_t depth)
{
	struct narrow_mib narrow = narrow_mib(mib);
	uint64_t id = ++writer->entry_count;

	buf_put_fixed(&writer->mibs, id, WORD);
	for (size_t i = 0; i < MIB_FIELD_COUNT; i++)
		buf_put_fixed(&writer->mibs, narrow.field[i], mib_fields[i].llvm_bits / 8);
	buf_put_fixed(&writer->mibs, mib->buckets, sizeof(uint32_t));
	buf_put_fixed(&writer->mibs, 0, WORD);
	for (size_t i = 0; i < mib->buckets; i++)
		buf_put_fixed(&writer->mibs, narrow_sum(mib->histogram[i], narrow.shift), WORD);
	buf_put_fixed(&writer->stacks, id, WORD);
	buf_put_fixed(&writer->stacks, depth, WORD);
	buf_put(&writer->stacks, pcs, depth * WORD);
}

static size_t section_size(const struct buf *section)
{
	return WORD + roundup(section->size, WORD);
}

static void move_section(struct buf *out, uint64_t count, struct buf *section)
{
	buf_put_fixed(out, count, WORD);
	buf_put(out, section->data, section->size);
	buf_put_fixed(out, 0, -section->size % WORD);
	out->failed |= section->failed;
	buf_free(section);
}

void raw_finish(struct raw_writer *writer, struct buf *out)
{
	uint64_t mibs_at = HEADER_SIZE + section_size(&writer->segments);
	uint64_t stacks_at = mibs_at + section_size(&writer->mibs);
	const uint64_t header[] = {WRITTEN_VERSION, stacks_at + section_size(&writer->stacks),
				   HEADER_SIZE, mibs_at, stacks_at};

	buf_put(out, magic, sizeof magic);
	buf_put(out, header, sizeof header);
	move_section(out, writer->segment_count, &writer->segments);
	move_section(out, writer->entry_count, &writer->mibs);
	move_section(out, writer->entry_count, &writer->stacks);
}

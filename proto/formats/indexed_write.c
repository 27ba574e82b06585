/* Writes an indexed profile of container version 12, with MemProf version 3. */
#include <assert.h>
#include <stdlib.h>

#include "proto/formats/indexed.h"
#include "proto/formats/narrow.h"

#define WORD sizeof(uint64_t)
#define CONTAINER_VERSION 12
#define MEMPROF_VERSION 3

/* Where the header has the offsets of the parts that follow it. */
enum {
	COUNTS_OFFSET_AT = 32,
	MEMPROF_OFFSET_AT = 40,
	BINARY_IDS_OFFSET_AT = 48,
	VTABLE_NAMES_OFFSET_AT = 64,
};

/* All that clang reads: AllocCount, TotalSize, TotalLifetime and TotalLifetimeAccessDensity. */
static const uint64_t schema[] = {1, 5, 10, 23};

struct numbered_frame {
	struct frame_key {
		struct source_place place;
		uint64_t inlined;
	} key;
};

struct numbered_stack {
	size_t key; /* a site's first frame, which the sites of one context share */
	uint32_t number;
};

struct writing {
	const struct heap_records *records;
	struct table frames, stacks;
	struct buf stack_words;
	struct buf *out;
};

static void put_words(struct buf *out, const uint64_t *words, size_t count)
{
	buf_put(out, words, count * WORD);
}

static void set_word(struct buf *out, size_t at, uint64_t value)
{
	assert(out->failed || at + WORD <= out->size);
	if (!out->failed)
		memcpy(out->data + at, &value, WORD);
}

static void number_stack(struct writing *writing, const struct heap_site *site)
{
	bool added = false;
	struct numbered_stack *stack = table_insert(&writing->stacks, &site->first, &added);

	writing->out->failed |= !stack;
	if (!stack || !added)
		return;
	stack->number = (uint32_t)BUF_COUNT(&writing->stack_words, uint32_t);
	buf_put_fixed(&writing->stack_words, site->depth, sizeof(uint32_t));
	for (size_t i = 0; i < site->depth; i++) {
		struct heap_frame frame = heap_site_frame(writing->records, site, i);
		struct frame_key key = {frame.place, frame.inlined};
		struct numbered_frame *numbered = table_insert(&writing->frames, &key, NULL);

		writing->out->failed |= !numbered;
		buf_put_fixed(&writing->stack_words,
			      numbered ? table_index(&writing->frames, numbered) : 0,
			      sizeof(uint32_t));
	}
}

static void put_sites(struct writing *writing, const struct heap_site *sites, size_t count)
{
	buf_put_fixed(writing->out, count, WORD);
	for (const struct heap_site *site = sites; site < sites + count; site++) {
		const struct numbered_stack *stack = table_find(&writing->stacks, &site->first);
		struct narrow_mib narrow;

		assert(stack || writing->out->failed);
		buf_put_fixed(writing->out, stack ? stack->number : 0, sizeof(uint32_t));
		if (!site->mib)
			continue;
		narrow = narrow_mib(site->mib);
		for (size_t i = 0; i < COUNT_OF(schema); i++)
			buf_put_fixed(writing->out, narrow.field[schema[i] - 1],
				      mib_fields[schema[i] - 1].llvm_bits / 8);
	}
}

static void put_record(struct writing *writing, const struct heap_record *record)
{
	struct buf *out = writing->out;
	size_t start = out->size;

	/* The hash, the key's size, the data's size, and the key. */
	put_words(out, (uint64_t[]){record->function, WORD, 0, record->function}, 4);
	put_sites(writing, record->sites, record->allocation_count);
	put_sites(writing, record->sites + record->allocation_count, record->call_count);
	set_word(out, start + 2 * WORD, out->size - start - 4 * WORD);
}

static int by_bucket(const void *left, const void *right, void *mask)
{
	uint64_t a = ((const struct heap_record *)left)->function;
	uint64_t b = ((const struct heap_record *)right)->function;
	uint64_t a_bucket = a & *(uint64_t *)mask, b_bucket = b & *(uint64_t *)mask;

	return a_bucket != b_bucket ? ORDER(a_bucket, b_bucket) : ORDER(a, b);
}

/* Returns the offset of the directory, which follows the buckets. */
static size_t put_table(struct writing *writing, struct heap_record *all, size_t count)
{
	uint64_t mask = 1, *offsets;
	struct buf *out = writing->out;
	size_t directory;

	while (count * 4 >= (mask + 1) * 3)
		mask = 2 * mask + 1;
	if (!(offsets = calloc(mask + 1, sizeof *offsets))) {
		out->failed = true;
		return 0;
	}
	if (count)
		qsort_r(all, count, sizeof *all, by_bucket, &mask);
	for (size_t i = 0, end = 0; i < count;) {
		while (end < count && (all[end].function & mask) == (all[i].function & mask))
			end++;
		offsets[all[i].function & mask] = out->size;
		buf_put_fixed(out, end - i, sizeof(uint16_t));
		while (i < end)
			put_record(writing, &all[i++]);
	}
	buf_put_fixed(out, 0, -out->size % WORD);
	directory = out->size;
	put_words(out, (uint64_t[]){mask + 1, count}, 2);
	put_words(out, offsets, mask + 1);
	free(offsets);
	return directory;
}

static void put_memprof(struct writing *writing)
{
	struct buf *out = writing->out, records = {0};
	struct heap_record record = {0};
	size_t start = out->size;

	while (heap_records_next(writing->records, &record)) {
		buf_put(&records, &record, sizeof record);
		for (size_t i = 0; i < record.allocation_count + record.call_count; i++)
			number_stack(writing, &record.sites[i]);
	}
	put_words(out, (uint64_t[]){MEMPROF_VERSION, 0, 0, 0, COUNT_OF(schema)}, 5);
	put_words(out, schema, COUNT_OF(schema));
	TABLE_FOREACH (struct numbered_frame, frame, &writing->frames) {
		buf_put(out, &frame->key.place, sizeof frame->key.place);
		buf_put_byte(out, (uint8_t)frame->key.inlined);
	}
	set_word(out, start + WORD, out->size);
	buf_put(out, writing->stack_words.data, writing->stack_words.size);
	set_word(out, start + 2 * WORD, out->size);
	set_word(out, start + 3 * WORD,
		 put_table(writing, BUF_ITEMS(&records, struct heap_record),
			   BUF_COUNT(&records, struct heap_record)));
	out->failed |= records.failed || writing->stack_words.failed;
	buf_free(&records);
}

void indexed_write(struct buf *out, const struct heap_records *records)
{
	static const uint64_t header[9] = {INDEXED_MAGIC, CONTAINER_VERSION | INDEXED_HAS_MEMPROF};
	/* The profile has no execution counts, but LLVM requires their summary and their table. */
	static const uint64_t empty_summary[8] = {6}, empty_table[3] = {1};
	struct writing writing = {records, TABLE_OF(struct numbered_frame),
				  TABLE_OF(struct numbered_stack), .out = out};

	assert(!out->size); /* offsets in the file are offsets in the buffer */
	put_words(out, header, COUNT_OF(header));
	put_words(out, empty_summary, COUNT_OF(empty_summary));
	set_word(out, COUNTS_OFFSET_AT, out->size);
	put_words(out, empty_table, COUNT_OF(empty_table));
	set_word(out, MEMPROF_OFFSET_AT, out->size);
	put_memprof(&writing);
	set_word(out, BINARY_IDS_OFFSET_AT, out->size);
	buf_put_fixed(out, 0, WORD);
	set_word(out, VTABLE_NAMES_OFFSET_AT, out->size);
	buf_put_fixed(out, 0, WORD);
	table_free(&writing.frames);
	table_free(&writing.stacks);
	buf_free(&writing.stack_words);
}

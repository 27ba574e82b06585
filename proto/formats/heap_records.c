#include "proto/formats/heap_records.h"

#include <assert.h>
#include <md5.h>
#include <stdlib.h>

/* How many frames clang may have inlined by the time that it applies a profile. */
#define EARLY_INLINE_DEPTH 12
#define INLINED 1U

struct known_place {
	struct source_place key;
};

struct heap_call {
	struct call_key {
		uint64_t function;
		struct hash128 frames;
	} key;
	size_t first, depth;
};

/* Removes a suffix such as ".llvm.123" or ".part.4" from a name. */
static struct slice without_suffix(struct slice name, const char *suffix)
{
	const uint8_t *dot = name.size ? memrchr(name.data, '.', name.size) : NULL;
	size_t end = dot ? (size_t)(dot - name.data) + 1 : 0, size = strlen(suffix);

	if (end >= size && memcmp(name.data + end - size, suffix, size) == 0)
		name.size = end - size;
	return name;
}

uint64_t function_guid(struct slice linkage_name)
{
	struct slice name = without_suffix(without_suffix(linkage_name, ".llvm."), ".part.");
	uint8_t digest[MD5_DIGEST_LENGTH];
	MD5_CTX state;
	uint64_t guid;

	MD5Init(&state);
	MD5Update(&state, name.data, name.size);
	MD5Final(digest, &state);
	memcpy(&guid, digest, sizeof guid);
	return guid;
}

/* Clang keeps 16 bits of the offset, so a line above its function's start must wrap there. */
struct source_place source_place_of(uint64_t function, const struct frame *frame)
{
	return (struct source_place){
		function, (uint16_t)(MAX(frame->line, 0) - MAX(frame->declaration_line, 0)),
		(uint32_t)MAX(frame->column, 0)};
}

struct heap_records heap_records_new(void)
{
	return (struct heap_records){.places = TABLE_OF(struct known_place),
				     .contexts = TABLE_OF(struct heap_context),
				     .calls = TABLE_OF(struct heap_call)};
}

void heap_records_free(struct heap_records *records)
{
	TABLE_FOREACH (struct heap_context, context, &records->contexts)
		mib_clear(&context->mib);
	table_free(&records->places);
	table_free(&records->contexts);
	table_free(&records->calls);
	buf_free(&records->frames);
	buf_free(&records->sites);
}

static uint32_t *words_at(const struct heap_records *records, size_t first)
{
	return BUF_ITEMS(&records->frames, uint32_t) + first;
}

static struct heap_frame frame_of(const struct heap_records *records, uint32_t word)
{
	const struct known_place *place = table_at(&records->places, word / 2);

	return (struct heap_frame){place->key, word & INLINED};
}

static size_t put_words(struct heap_records *records, const uint32_t *words, size_t depth)
{
	size_t first = BUF_COUNT(&records->frames, uint32_t);

	buf_put(&records->frames, words, depth * sizeof *words);
	records->failed |= records->frames.failed;
	return first;
}

/*
 * Adds the frames of one address as a call site to their functions, from one on. The function that
 * allocates gets an allocation site instead, in list_allocation.
 */
static void add_call(struct heap_records *records, const uint32_t *words, size_t depth,
		     size_t first_listed)
{
	struct hash128 hash = hash128(words, depth * sizeof *words);
	size_t first = SIZE_MAX;

	for (size_t i = first_listed; i < depth; i++) {
		struct call_key key = {frame_of(records, words[i]).place.function, hash};
		bool added = false;
		struct heap_call *call = table_insert(&records->calls, &key, &added);

		records->failed |= !call;
		if (!call || !added)
			continue;
		if (first == SIZE_MAX)
			first = put_words(records, words, depth);
		*call = (struct heap_call){key, first, depth};
	}
}

/* Gives the function of one frame a call site with all that might be inlined at that frame. */
static void add_call_of_last(struct heap_records *records, const uint32_t *words, size_t last)
{
	size_t depth = MIN(last, EARLY_INLINE_DEPTH) + 1;
	uint32_t call[EARLY_INLINE_DEPTH + 1];

	for (size_t i = 0; i < depth; i++)
		call[i] = (words[last + 1 - depth + i] & ~(uint32_t)INLINED) | (i + 1 < depth);
	add_call(records, call, depth, depth - 1);
}

/*
 * Builds differ in what they inline. A frame is marked as inlined if any build inlines it, because
 * a profile marked in that way works for all of them.
 */
static void add_context(struct heap_records *records, struct hash128 key, const uint32_t *words,
			size_t depth, const struct mib *mib)
{
	struct mib fields = *mib;
	bool added = false;
	struct heap_context *context = table_insert(&records->contexts, &key, &added);

	if (!context) {
		records->failed = true;
		return;
	}
	if (added) {
		context->first = put_words(records, words, depth);
		context->depth = depth;
	}
	assert(context->depth == depth);
	for (size_t i = 0; i < depth && !records->failed; i++)
		words_at(records, context->first)[i] |= words[i];
	fields.buckets = 0;
	mib_merge(&context->mib, &fields);
}

void heap_records_add(struct heap_records *records, const struct heap_frame *frames, size_t depth,
		      const struct mib *mib)
{
	uint32_t *words = calloc(depth, sizeof *words);
	struct hash128 key;

	assert(depth && !frames[depth - 1].inlined && !records->sites.size);
	records->failed |= !words;
	for (size_t i = 0; i < depth && !records->failed; i++) {
		struct known_place *place = table_insert(&records->places, &frames[i].place, NULL);

		records->failed |= !place;
		words[i] = place ? 2 * (uint32_t)table_index(&records->places, place) : 0;
	}
	if (!records->failed) {
		key = hash128(words, depth * sizeof *words);
		for (size_t i = 0, start = 0; i < depth; i++) {
			words[i] |= frames[i].inlined;
			if (frames[i].inlined)
				continue;
			add_call(records, words + start, i + 1 - start, start == 0);
			start = i + 1;
		}
		for (size_t i = 1; records->allows_any_inlining && i < depth; i++)
			add_call_of_last(records, words, i);
		add_context(records, key, words, depth, mib);
	}
	free(words);
}

struct heap_frame heap_site_frame(const struct heap_records *records, const struct heap_site *site,
				  size_t index)
{
	return frame_of(records, words_at(records, site->first)[index]);
}

static int compare_frames(struct heap_frame a, struct heap_frame b)
{
	if (a.place.function != b.place.function)
		return ORDER(a.place.function, b.place.function);
	if (a.place.line_offset != b.place.line_offset)
		return ORDER(a.place.line_offset, b.place.line_offset);
	return a.place.column != b.place.column ? ORDER(a.place.column, b.place.column)
						: ORDER(a.inlined, b.inlined);
}

static int by_record(const void *left, const void *right, void *records)
{
	const struct heap_site *a = left, *b = right;
	const uint32_t *a_words = words_at(records, a->first),
		       *b_words = words_at(records, b->first);

	if (a->function != b->function)
		return ORDER(a->function, b->function);
	if (!a->mib != !b->mib)
		return a->mib ? -1 : 1;
	for (size_t i = 0; i < MIN(a->depth, b->depth); i++)
		if (a_words[i] != b_words[i])
			return compare_frames(frame_of(records, a_words[i]),
					      frame_of(records, b_words[i]));
	return ORDER(a->depth, b->depth);
}

/*
 * Lists the allocation under its own function and each that it was inlined into, since clang may
 * look for it in any of them.
 */
static void list_allocation(struct heap_records *records, const struct heap_context *context)
{
	const uint32_t *words = words_at(records, context->first);
	size_t least = records->allows_any_inlining ? EARLY_INLINE_DEPTH : 0;

	for (size_t i = 0; i < context->depth && (i <= least || words[i - 1] & INLINED); i++) {
		struct heap_site site = {frame_of(records, words[i]).place.function, &context->mib,
					 context->first, context->depth};
		size_t earlier = 0;

		while (frame_of(records, words[earlier]).place.function != site.function)
			earlier++;
		if (earlier == i)
			buf_put(&records->sites, &site, sizeof site);
	}
}

void heap_records_sort(struct heap_records *records)
{
	if (records->failed)
		return;
	TABLE_FOREACH (struct heap_context, context, &records->contexts)
		list_allocation(records, context);
	TABLE_FOREACH (struct heap_call, call, &records->calls)
		buf_put(&records->sites,
			&(struct heap_site){call->key.function, NULL, call->first, call->depth},
			sizeof(struct heap_site));
	records->failed = records->sites.failed;
	if (records->sites.size)
		qsort_r(records->sites.data, BUF_COUNT(&records->sites, struct heap_site),
			sizeof(struct heap_site), by_record, records);
}

bool heap_records_next(const struct heap_records *records, struct heap_record *record)
{
	const struct heap_site *all = BUF_ITEMS(&records->sites, struct heap_site);
	size_t count = BUF_COUNT(&records->sites, struct heap_site), next = 0;

	if (record->sites)
		next = (size_t)(record->sites - all) + record->allocation_count +
		       record->call_count;
	if (next == count)
		return false;
	*record = (struct heap_record){.function = all[next].function, .sites = &all[next]};
	for (; next < count && all[next].function == record->function; next++)
		*(all[next].mib ? &record->allocation_count : &record->call_count) += 1;
	return true;
}

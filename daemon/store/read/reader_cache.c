/* Keeps locations and modules, so that each is read once for a report. */
#include <stdlib.h>

#include "daemon/store/read/reader_source.h"

#define CHUNK_WORDS ((size_t)8000)

/* All that a query reads is freed together. */
struct reader_chunk {
	struct reader_chunk *previous;
	size_t left;
	uint64_t words[];
};

static struct frame no_frame = FRAME_UNKNOWN;
static const struct stored_location nowhere = {.count = 1, .frames = &no_frame};

void reader_forget(struct reader *reader)
{
	while (reader->chunk) {
		struct reader_chunk *previous = reader->chunk->previous;

		free(reader->chunk);
		reader->chunk = previous;
	}
	id_map_free(&reader->locations);
	id_map_free(&reader->modules);
	buf_free(&reader->frames);
	reader->context_cursor = reader->location_cursor = (struct reader_cursor){0};
}

/* A copy that lasts until reader_end. NULL without memory. */
static void *keep(struct reader *reader, const void *bytes, size_t size)
{
	size_t words = howmany(size, sizeof(uint64_t));
	struct reader_chunk *chunk = reader->chunk;

	if (!chunk || chunk->left < words) {
		size_t room = MAX(words, CHUNK_WORDS);

		if (!(chunk = reader_allocated(reader,
					       malloc(sizeof *chunk + room * sizeof(uint64_t)))))
			return NULL;
		*chunk = (struct reader_chunk){reader->chunk, room};
		reader->chunk = chunk;
	}
	chunk->left -= words;
	return memcpy(chunk->words + chunk->left, bytes, size);
}

char *reader_keep_text(struct reader *reader, const char *text)
{
	return text ? keep(reader, text, strlen(text) + 1) : NULL;
}

/* Keeps a value under a key. NULL after any failure. */
static void *add_cached(struct reader *reader, struct id_map *cache, int64_t key, const void *value,
			size_t size)
{
	void *kept = reader_failed(reader) ? NULL : keep(reader, value, size);

	return reader_allocated(reader,
				kept && id_map_set(cache, key, (uintptr_t)kept) ? kept : NULL);
}

const struct stored_module *reader_module(const struct reader *reader, int64_t id)
{
	return (void *)(uintptr_t)id_map_get(&reader->modules, id);
}

const struct stored_module *reader_add_module(struct reader *reader, int64_t id,
					      const struct stored_module *module)
{
	return add_cached(reader, &reader->modules, id, module, sizeof *module);
}

void reader_add_frame(struct reader *reader, struct frame frame)
{
	for (const struct field *field = frame_fields.all;
	     field < frame_fields.all + frame_fields.count; field++)
		if (field_is_text(field))
			*field_text(field, &frame) =
				reader_keep_text(reader, *field_text(field, &frame));
	buf_put(&reader->frames, &frame, sizeof frame);
}

void reader_add_location(struct reader *reader, int64_t id, struct stored_location location)
{
	struct buf *frames = &reader->frames;

	if (!frames->size)
		reader_add_frame(reader, no_frame);
	location.count = BUF_COUNT(frames, struct frame);
	if (frames->failed)
		reader_out_of_memory(reader);
	location.frames = frames->failed ? NULL : keep(reader, frames->data, frames->size);
	for (size_t i = 0; location.frames && i < location.count; i++)
		location.frames[i].inlined = i + 1 < location.count;
	add_cached(reader, &reader->locations, id, &location, sizeof location);
	buf_truncate(frames, 0);
}

bool reader_has_location(const struct reader *reader, int64_t id)
{
	return id_map_get(&reader->locations, id);
}

const struct stored_location *reader_location(struct reader *reader, int64_t id)
{
	if (id > 0 && !reader_has_location(reader, id))
		READ(load_location, reader, id);
	return reader_has_location(reader, id)
		       ? (void *)(uintptr_t)id_map_get(&reader->locations, id)
		       : &nowhere;
}

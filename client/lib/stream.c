/* What a stream has to say: definitions and batches. stream_socket.c delivers them. */
#include <sys/random.h>

#include "client/lib/stream_internal.h"
#include "proto/base/clock.h"
#include "proto/base/hash.h"

/* Leaves room for one more record, with two full histograms, and the status. */
#define BATCH_BYTES (WIRE_MAX_PAYLOAD / 4)
/* Files beyond this many are opened again when needed, to leave the process its descriptors. */
#define MAX_HELD_FILES 256

bool stream_init(struct stream *stream, const struct places *places, const struct wire_hello *hello)
{
	*stream = (struct stream){.places = *places, .schema = hello->schema};
	wire_put_hello(&stream->definitions, hello);
	if (!stream->definitions.failed)
		return true;
	stream_free(stream);
	return false;
}

void stream_free(struct stream *stream)
{
	stream_release(stream);
	buf_free(&stream->definitions);
	buf_free(&stream->files);
	buf_free(&stream->file_paths);
	buf_free(&stream->queue);
	buf_free(&stream->input);
}

void stream_new_process_id(uint8_t id[WIRE_PROCESS_ID_SIZE])
{
	struct {
		struct timespec wall, since_boot;
		uint64_t pid, address;
	} unique = {.pid = (uint64_t)getpid(), .address = (uintptr_t)id};
	struct hash128 hash;

	if (getrandom(id, WIRE_PROCESS_ID_SIZE, GRND_NONBLOCK) == WIRE_PROCESS_ID_SIZE)
		return;
	/* Early in boot, or in a sandbox without getrandom. */
	clock_gettime(CLOCK_REALTIME, &unique.wall);
	clock_gettime(CLOCK_MONOTONIC, &unique.since_boot);
	hash = hash128(&unique, sizeof unique);
	memcpy(id, &hash, WIRE_PROCESS_ID_SIZE);
}

bool stream_define_module(struct stream *stream, const struct wire_module *module)
{
	size_t start = stream->definitions.size;

	wire_put_module(&stream->definitions, module);
	return buf_settle(&stream->definitions, start);
}

bool stream_define_stack(struct stream *stream, const struct wire_stack *stack)
{
	size_t start = stream->definitions.size;

	wire_put_stack(&stream->definitions, stack);
	return buf_settle(&stream->definitions, start);
}

void stream_attach_file(struct stream *stream, uint64_t module, struct own_fd file,
			const char *path)
{
	struct stream_file entry = {stream->definitions.size, stream->file_paths.size, file};

	if (BUF_COUNT(&stream->files, struct stream_file) >= MAX_HELD_FILES)
		own_fd_close(&entry.fd);
	wire_put_numbers(&stream->definitions, WIRE_FILE, &module, 1);
	if (stream->definitions.failed || !buf_push(&stream->file_paths, path, strlen(path) + 1) ||
	    !buf_push(&stream->files, &entry, sizeof entry)) {
		buf_truncate(&stream->definitions, entry.offset);
		own_fd_close(&entry.fd);
	}
}

void stream_begin_report(struct stream *stream, int64_t time_ms)
{
	stream->report_ms = time_ms;
}

static bool open_batch(struct stream *stream)
{
	if (stream->batch_open)
		return true;
	stream->batch_start = stream->queue.size;
	stream->batch_records = 0;
	wire_begin_batch(&stream->queue, stream->last_number + 1, stream->report_ms);
	stream->batch_open = buf_settle(&stream->queue, stream->batch_start);
	return stream->batch_open;
}

static void close_batch(struct stream *stream)
{
	wire_end(&stream->queue, stream->batch_start);
	stream->last_number++;
	stream->batch_open = false;
}

bool stream_add_record(struct stream *stream, const struct record *record)
{
	size_t start;

	if (!open_batch(stream))
		return false;
	start = stream->queue.size;
	wire_put_record(&stream->queue, &stream->schema, record);
	if (!buf_settle(&stream->queue, start))
		return false;
	if (++stream->batch_records == WIRE_MAX_RECORDS ||
	    stream->queue.size - stream->batch_start >= BATCH_BYTES)
		close_batch(stream);
	return true;
}

bool stream_end_report(struct stream *stream, const struct wire_status *status)
{
	size_t start;
	bool whole;

	if (!open_batch(stream))
		return false;
	start = stream->queue.size;
	wire_put_status(&stream->queue, status);
	whole = buf_settle(&stream->queue, start);
	close_batch(stream);
	return whole;
}

/* Compressing is a third of a large export's time, so the two halves are done side by side. */
#include "daemon/query/export/gzip.h"

#include <pthread.h>
#include <zlib.h>

#define WORTH_A_THREAD ((size_t)256 << 10)
#define FLUSH_MARK_BYTES 16

struct half {
	uint8_t *data;
	size_t size;
	int flush; /* Z_SYNC_FLUSH ends on a whole byte, where the next half can go on */
	struct buf deflated;
};

static void *deflate_half(void *argument)
{
	struct half *half = argument;
	z_stream stream = {.next_in = half->data, .avail_in = (uInt)half->size};
	struct buf *out = &half->deflated;

	if ((out->failed = deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, -MAX_WBITS, 8,
					Z_DEFAULT_STRATEGY) != Z_OK))
		return NULL;
	stream.avail_out = (uInt)deflateBound(&stream, half->size) + FLUSH_MARK_BYTES;
	if (buf_reserve(out, stream.avail_out)) {
		stream.next_out = out->data;
		out->failed = deflate(&stream, half->flush) < Z_OK || !stream.avail_out;
		out->size = stream.total_out;
	}
	deflateEnd(&stream);
	return NULL;
}

void gzip_put(struct buf *out, const struct buf *content)
{
	static const uint8_t header[10] = {0x1f, 0x8b, Z_DEFLATED, [9] = 3 /* Unix */};
	size_t middle = content->size / 2;
	struct half halves[2];
	uint32_t trailer[2];
	pthread_t thread;
	bool has_thread;

	if ((out->failed |= content->failed || !content->size || content->size > INT32_MAX))
		return;
	halves[0] = (struct half){content->data, middle, .flush = Z_SYNC_FLUSH};
	halves[1] =
		(struct half){content->data + middle, content->size - middle, .flush = Z_FINISH};
	has_thread = content->size >= WORTH_A_THREAD &&
		     pthread_create(&thread, NULL, deflate_half, &halves[1]) == 0;
	deflate_half(&halves[0]);
	trailer[0] = (uint32_t)crc32_z(0, content->data, content->size);
	trailer[1] = (uint32_t)content->size;
	if (has_thread)
		pthread_join(thread, NULL);
	else
		deflate_half(&halves[1]);
	buf_put(out, header, sizeof header);
	for (size_t i = 0; i < COUNT_OF(halves); i++) {
		buf_put(out, halves[i].deflated.data, halves[i].deflated.size);
		out->failed |= halves[i].deflated.failed;
		buf_free(&halves[i].deflated);
	}
	buf_put(out, trailer, sizeof trailer);
}

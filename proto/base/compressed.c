#include "proto/base/compressed.h"

#include <errno.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#define STEP_BYTES ((size_t)256 << 10)
#define GZIP_MAGIC 0x8b1f
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)

enum step {
	STEP_WITHIN,
	STEP_AT_END, /* of a member or a frame; another may follow */
	STEP_DAMAGED,
};

/* Adds up to STEP_BYTES to `out`, which has room for them. */
typedef enum step step_function(void *stream, struct cursor *in, struct buf *out);

static bool is_gzip(struct slice bytes)
{
	struct cursor in = cursor_over(bytes);

	return cursor_fixed(&in, 2) == GZIP_MAGIC;
}

bool compressed_is_in(struct slice bytes)
{
	struct cursor in = cursor_over(bytes);
	uint64_t magic = cursor_fixed(&in, 4);

	return is_gzip(bytes) || magic == ZSTD_MAGICNUMBER ||
	       (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

static enum step step_gzip(void *argument, struct cursor *in, struct buf *out)
{
	z_stream *stream = argument;
	int rc;

	stream->next_in = in->at;
	stream->avail_in = (uInt)MIN(in->left, STEP_BYTES);
	stream->next_out = out->data + out->size;
	stream->avail_out = STEP_BYTES;
	rc = inflate(stream, Z_NO_FLUSH);
	cursor_take(in, (size_t)(stream->next_in - in->at));
	out->size += STEP_BYTES - stream->avail_out;
	if (rc == Z_STREAM_END)
		return inflateReset(stream) == Z_OK ? STEP_AT_END : STEP_DAMAGED;
	return rc == Z_OK || rc == Z_BUF_ERROR ? STEP_WITHIN : STEP_DAMAGED;
}

static enum step step_zstd(void *stream, struct cursor *in, struct buf *out)
{
	ZSTD_inBuffer from = {in->at, in->left, 0};
	ZSTD_outBuffer to = {out->data + out->size, STEP_BYTES, 0};
	size_t rc = ZSTD_decompressStream(stream, &to, &from);

	cursor_take(in, from.pos);
	out->size += to.pos;
	if (ZSTD_isError(rc))
		return STEP_DAMAGED;
	return rc ? STEP_WITHIN : STEP_AT_END;
}

static int run_steps(step_function *step, void *stream, struct cursor in, struct buf *out,
		     size_t limit, struct problem *problem)
{
	while (stream && buf_reserve(out, STEP_BYTES)) {
		size_t before = out->size;
		enum step result = step(stream, &in, out);

		if (result == STEP_DAMAGED)
			return problem_set(problem, -EINVAL, "its compressed data is damaged");
		if (out->size > limit)
			return problem_set(problem, -EFBIG, "it inflates to more than %zu MiB",
					   limit >> 20);
		if (!in.left && result == STEP_AT_END)
			return 0;
		if (!in.left && out->size == before)
			return problem_set(problem, -ENODATA, "its compressed data is truncated");
	}
	return problem_set(problem, -ENOMEM, "out of memory");
}

int compressed_read(struct buf *out, struct slice bytes, size_t limit, struct problem *problem)
{
	int rc;

	if (is_gzip(bytes)) {
		z_stream stream = {0};
		bool started = inflateInit2(&stream, GZIP_WINDOW_BITS) == Z_OK;

		rc = run_steps(step_gzip, started ? &stream : NULL, cursor_over(bytes), out, limit,
			       problem);
		inflateEnd(&stream);
	} else {
		ZSTD_DCtx *stream = ZSTD_createDCtx();

		/* For --long. The window takes memory only as it fills, which `limit` bounds. */
		if (stream)
			ZSTD_DCtx_setParameter(
				stream, ZSTD_d_windowLogMax,
				ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
		rc = run_steps(step_zstd, stream, cursor_over(bytes), out, limit, problem);
		ZSTD_freeDCtx(stream);
	}
	return rc;
}

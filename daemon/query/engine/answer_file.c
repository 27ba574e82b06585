#include "daemon/query/engine/answer_file.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <unistd.h>
#include <zstd.h>

#include "daemon/core/log.h"

#define MAX_FILES 64
#define MAX_BYTES_OF_ALL (4 * GIBIBYTE)
/* Left to the database, which shares the disk. */
#define KEEP_FREE_BYTES (256 * MEBIBYTE)
/* Compressing saves most of the disk but takes time, so only very large answers get it. */
#define COMPRESS_AFTER_BYTES (128 * MEBIBYTE)

/* Stands before each piece. The two sizes are equal unless the piece is compressed. */
struct piece_header {
	size_t size, stored_size;
};

static _Atomic int64_t open_files, bytes_of_all;

/* These return NULL, or why they failed. */
static const char *open_file(struct answer_file *file, const char *directory)
{
	if (open_files >= MAX_FILES)
		return "64 other large answers are being sent";
	if ((file->fd = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600)) < 0)
		return strerror(errno);
	open_files++;
	file->is_open = true;
	return NULL;
}

static const char *append(struct answer_file *file, struct piece_header header, void *stored)
{
	struct iovec parts[] = {{&header, sizeof header}, {stored, header.stored_size}};
	ssize_t size = (ssize_t)(sizeof header + header.stored_size), written;
	struct statvfs disk;

	if (bytes_of_all > MAX_BYTES_OF_ALL)
		return "large answers fill 4 GiB already";
	if (fstatvfs(file->fd, &disk) == 0 && disk.f_bavail * disk.f_frsize < KEEP_FREE_BYTES)
		return "less than 256 MiB of its disk is free";
	if ((written = pwritev(file->fd, parts, COUNT_OF(parts), file->end)) != size)
		return strerror(written < 0 ? errno : ENOSPC);
	file->size += (int64_t)header.size;
	file->end += size;
	bytes_of_all += size;
	return NULL;
}

static const char *add_piece(struct answer_file *file, uint8_t *bytes, size_t size)
{
	struct piece_header header = {size, size};
	struct buf packed = {0};
	const char *wrong;

	if (file->size >= COMPRESS_AFTER_BYTES && buf_reserve(&packed, size)) {
		size_t packed_size = ZSTD_compress(packed.data, size - 1, bytes, size, 1);

		header.stored_size = ZSTD_isError(packed_size) ? size : packed_size;
	}
	wrong = append(file, header, header.stored_size < size ? packed.data : bytes);
	buf_free(&packed);
	return wrong;
}

void answer_file_take(struct answer_file *file, const char *directory, struct buf *content)
{
	const char *wrong;
	size_t done = 0;

	if (file->is_full)
		return;
	wrong = file->is_open ? NULL : open_file(file, directory);
	while (!wrong && done < content->size) {
		size_t size = MIN(content->size - done, 2 * ANSWER_PIECE_BYTES);

		if (!(wrong = add_piece(file, content->data + done, size)))
			done += size;
	}
	buf_drop_front(content, done);
	if ((file->is_full = wrong))
		log_limited("a large answer stays in memory, since it cannot go to %s: %s",
			    directory, wrong);
}

static bool read_exactly(struct answer_file *file, void *out, size_t size)
{
	assert(file->at + (off_t)size <= file->end);
	file->at += (off_t)size;
	return pread(file->fd, out, size, file->at - (off_t)size) == (ssize_t)size;
}

bool answer_file_read(struct answer_file *file, struct buf *piece)
{
	struct piece_header header = {0};
	struct buf packed = {0};
	bool is_whole;

	buf_truncate(piece, 0);
	if (file->at == file->end)
		return false;
	is_whole = read_exactly(file, &header, sizeof header) && buf_reserve(piece, header.size);
	if (is_whole && header.stored_size == header.size)
		is_whole = read_exactly(file, piece->data, header.size);
	else if (is_whole)
		is_whole = buf_reserve(&packed, header.stored_size) &&
			   read_exactly(file, packed.data, header.stored_size) &&
			   ZSTD_decompress(piece->data, header.size, packed.data,
					   header.stored_size) == header.size;
	buf_free(&packed);
	piece->size = is_whole ? header.size : 0;
	piece->failed = !is_whole;
	return is_whole;
}

void answer_file_close(struct answer_file *file)
{
	if (file->is_open) {
		close(file->fd);
		open_files--;
		bytes_of_all -= file->end;
	}
	*file = (struct answer_file){0};
}

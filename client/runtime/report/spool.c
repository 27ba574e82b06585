#include "client/runtime/report/spool.h"

#include <stdio.h>
#include <sys/resource.h>

#include "client/runtime/core/settings.h"
#include "proto/base/text.h"

/* The daemon is another user. The directory's mode decides who else can look. */
#define FILE_MODE 0644

static bool write_all(int fd, const struct buf *bytes)
{
	for (size_t done = 0; done < bytes->size;) {
		ssize_t size = write(fd, bytes->data + done, bytes->size - done);

		if (size <= 0)
			return false;
		done += (size_t)size;
	}
	return true;
}

void spool_write(const struct stream *stream, const uint8_t process_id[WIRE_PROCESS_ID_SIZE])
{
	char id[2 * WIRE_PROCESS_ID_SIZE + 1], hidden[sizeof id + 16];
	const char *name = hidden + 1;
	struct rlimit limit;
	int directory, fd;
	bool whole;

	/* Writing past the limit would raise SIGXFSZ. */
	if (getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
	    stream->definitions.size + stream->queue.size > limit.rlim_cur)
		return;
	if ((directory = open(settings.spool_dir, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
		return;
	text_hex(id, process_id, WIRE_PROCESS_ID_SIZE);
	snprintf(hidden, sizeof hidden, ".%s.memprofd", id);
	if ((fd = openat(directory, hidden, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE)) >=
	    0) {
		whole = fchmod(fd, FILE_MODE) == 0 && write_all(fd, &stream->definitions) &&
			write_all(fd, &stream->queue);
		if (close(fd) < 0 || !whole || renameat(directory, hidden, directory, name) < 0)
			unlinkat(directory, hidden, 0);
	}
	close(directory);
}

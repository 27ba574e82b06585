#include "client/runtime/report/spool.h"

#include <stdio.h>
#include <sys/resource.h>

#include "client/lib/own_fd.h"
#include "client/runtime/core/settings.h"
#include "proto/base/text.h"

/* The daemon is another user. The directory's mode decides who else can look. */
#define FILE_MODE 0644

static bool open_directory(struct spool_file *file, const uint8_t process_id[WIRE_PROCESS_ID_SIZE])
{
	char id[2 * WIRE_PROCESS_ID_SIZE + 1];

	text_hex(id, process_id, WIRE_PROCESS_ID_SIZE);
	stpcpy(stpcpy(stpcpy(file->hidden_name, "."), id), ".memprofd");
	file->directory = open(settings.spool_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return file->directory >= 0;
}

bool spool_open(struct spool_file *file, const uint8_t process_id[WIRE_PROCESS_ID_SIZE])
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_FSIZE, &limit) < 0 || !open_directory(file, process_id))
		return false;
	file->room = limit.rlim_cur;
	file->fd =
		own_fd_above_standard(openat(file->directory, file->hidden_name,
					     O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE));
	if (file->fd < 0)
		close(file->directory);
	return file->fd >= 0;
}

bool spool_write(struct spool_file *file, const struct buf *bytes)
{
	/* Writing past RLIMIT_FSIZE would raise SIGXFSZ. */
	if (bytes->size > file->room)
		return false;
	file->room -= bytes->size;
	for (size_t done = 0; done < bytes->size;) {
		ssize_t size = write(file->fd, bytes->data + done, bytes->size - done);

		if (size <= 0)
			return false;
		done += (size_t)size;
	}
	return true;
}

void spool_close(struct spool_file *file, bool is_whole)
{
	const char *hidden = file->hidden_name;

	is_whole = is_whole && fchmod(file->fd, FILE_MODE) == 0;
	if (close(file->fd) < 0 || !is_whole ||
	    renameat(file->directory, hidden, file->directory, hidden + 1) < 0)
		unlinkat(file->directory, hidden, 0);
	close(file->directory);
}

void spool_remove(const uint8_t process_id[WIRE_PROCESS_ID_SIZE])
{
	struct spool_file file;

	if (!open_directory(&file, process_id))
		return;
	unlinkat(file.directory, file.hidden_name + 1, 0);
	close(file.directory);
}

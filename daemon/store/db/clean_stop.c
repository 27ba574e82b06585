#include "daemon/store/db/clean_stop.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/core/directories.h"
#include "daemon/store/db/db.h"

#define NOTE_SUFFIX "-clean"
/* The clock that dates files may stand still for this long. */
#define FILE_CLOCK_TICK_MS 10

/* Any write to a file, and any replacement of it, changes one of these. */
struct file_state {
	int64_t inode, size, changed_seconds, changed_nanoseconds;
};

struct note {
	struct file_state database, log;
};

static struct file_state state_of(const char *database_path, const char *suffix)
{
	char path[PATH_MAX];
	struct stat status;

	/* SQLite may touch an empty log when it merely opens the database. */
	if (!path_format(path, "%s%s", database_path, suffix) || stat(path, &status) < 0 ||
	    !status.st_size)
		return (struct file_state){0};
	return (struct file_state){(int64_t)status.st_ino, status.st_size, status.st_ctim.tv_sec,
				   status.st_ctim.tv_nsec};
}

static struct note note_of(const char *database_path)
{
	return (struct note){state_of(database_path, ""), state_of(database_path, "-wal")};
}

void clean_stop_note(const char *database_path)
{
	struct note note = note_of(database_path);
	char path[PATH_MAX];
	int fd;

	if (db_has_found_damage() || !path_format(path, "%s" NOTE_SUFFIX, database_path) ||
	    (fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)) < 0)
		return;
	if (write(fd, &note, sizeof note) != sizeof note)
		unlink(path);
	close(fd);
	poll(NULL, 0, FILE_CLOCK_TICK_MS);
}

bool clean_stop_take(const char *database_path)
{
	struct note left, now = note_of(database_path);
	char path[PATH_MAX];
	bool holds;
	int fd;

	if (!path_format(path, "%s" NOTE_SUFFIX, database_path) ||
	    (fd = open(path, O_RDONLY | O_CLOEXEC)) < 0)
		return false;
	holds = read(fd, &left, sizeof left) == sizeof left && memcmp(&left, &now, sizeof now) == 0;
	close(fd);
	return unlink(path) == 0 && holds;
}

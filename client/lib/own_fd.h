/*
 * A descriptor in somebody else's process. The program may close it and open something else under
 * the same number, so it is checked before each use.
 */
#pragma once

#include <fcntl.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <unistd.h>

struct own_fd {
	bool held;
	int number;
	dev_t device;
	ino_t inode;
};

/* Takes over `fd`, which may be -1, and moves it to `floor` or above where it can. */
static inline struct own_fd own_fd_adopt(int fd, int floor)
{
	int moved = fd >= 0 && fd < floor ? fcntl(fd, F_DUPFD_CLOEXEC, floor) : -1;
	struct stat status;

	if (moved >= 0) {
		close(fd);
		fd = moved;
	}
	if (fd < 0 || fstat(fd, &status) < 0)
		return (struct own_fd){0};
	return (struct own_fd){true, fd, status.st_dev, status.st_ino};
}

/* For a descriptor that is closed again at once. A program may write to a closed standard one. */
static inline int own_fd_above_standard(int fd)
{
	int moved;

	if (fd < 0 || fd > STDERR_FILENO)
		return fd;
	moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	close(fd);
	return moved;
}

static inline bool own_fd_is_same_file(const struct own_fd *own, int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && status.st_dev == own->device &&
	       status.st_ino == own->inode;
}

/* The descriptor, or -1 if it is no longer ours. */
static inline int own_fd_get(struct own_fd *own)
{
	own->held = own->held && own_fd_is_same_file(own, own->number);
	return own->held ? own->number : -1;
}

static inline void own_fd_close(struct own_fd *own)
{
	if (own_fd_get(own) >= 0)
		close(own->number);
	own->held = false;
}

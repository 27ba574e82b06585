#include "daemon/core/directories.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

bool path_format(char out[PATH_MAX], const char *format, ...)
{
	va_list arguments;
	int size;

	va_start(arguments, format);
	size = vsnprintf(out, PATH_MAX, format, arguments);
	va_end(arguments);
	if (size >= PATH_MAX)
		errno = ENAMETOOLONG;
	return size < PATH_MAX;
}

static int create_one(const char *path, mode_t mode)
{
	/* The daemon's umask is meant for its files, so the directory's mode is set with chmod. */
	if (mkdir(path, mode) == 0)
		return chmod(path, mode) < 0 ? -errno : 0;
	return errno == EEXIST ? 0 : -errno;
}

int directory_create(const char *path, mode_t mode)
{
	char parent[PATH_MAX];

	if (!path_format(parent, "%s", path))
		return -errno;
	for (char *slash = strchr(parent + 1, '/'); slash && slash[1];
	     slash = strchr(slash + 1, '/')) {
		int rc;

		*slash = '\0';
		if ((rc = create_one(parent, 0755)) < 0)
			return rc;
		*slash = '/';
	}
	return create_one(path, mode);
}

int directory_claim(const char *path, mode_t mode, const char *option, struct problem *problem)
{
	char lock_path[PATH_MAX];
	int rc = directory_create(path, mode), fd = -1;

	if (rc == 0 &&
	    (!path_format(lock_path, "%s/%s.lock", path, option) ||
	     (fd = open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600)) < 0))
		rc = -errno;
	if (rc < 0) {
		problem_describe(problem, "cannot use %s: %s", path, strerror(-rc));
		problem_hint(problem, "pass --%s with a directory that you may write to", option);
		return rc;
	}
	if (flock(fd, LOCK_EX | LOCK_NB) == 0)
		return fd;
	close(fd);
	problem_describe(problem, "another memprofd is already running in %s", path);
	problem_hint(problem, "stop it, or pass another --state-dir and --runtime-dir");
	return -EBUSY;
}

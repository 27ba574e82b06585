#include "client/ctl/inspect/source_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/base/units.h"
#include "proto/transport/debuginfod.h"

#define MAX_SOURCE_BYTES (64 * MEBIBYTE)

/* The path is the sender's to choose, and even opening a device or a pipe can have effects. */
static int open_regular(struct source_file *file, const char *path)
{
	struct stat status;
	int fd;

	if (stat(path, &status) < 0)
		return -errno;
	if (!S_ISREG(status.st_mode) || status.st_size > MAX_SOURCE_BYTES)
		return S_ISREG(status.st_mode) ? -EFBIG : -EINVAL;
	if ((fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)) < 0)
		return -errno;
	if (!(file->stream = fdopen(fd, "r"))) {
		close(fd);
		return -ENOMEM;
	}
	snprintf(file->path, sizeof file->path, "%s", path);
	return 0;
}

/* Tries DIRECTORY/build/src/a.c, DIRECTORY/src/a.c and DIRECTORY/a.c, in that order. */
static int open_under(struct source_file *file, const char *directory, const char *path)
{
	int rc = -ENOENT;

	for (const char *rest = path; rest && rc == -ENOENT; rest = strchr(rest, '/')) {
		char joined[PATH_MAX];

		rest += strspn(rest, "/");
		snprintf(joined, sizeof joined, "%s/%s", directory, rest);
		rc = open_regular(file, joined);
		rc = rc == -ENOTDIR ? -ENOENT : rc;
	}
	return rc;
}

static int download(struct source_file *file, const char *path, const char *build_id)
{
	char *cached = NULL;
	int rc = debuginfod_download(build_id, path, &cached);

	if (rc == 0)
		rc = open_regular(file, cached);
	free(cached);
	return rc;
}

bool source_file_open(struct source_file *file, const char *path, const char *build_id,
		      const char *directory, struct problem *problem)
{
	const char *servers = getenv("DEBUGINFOD_URLS");
	int rc = directory ? open_under(file, directory, path) : -ENOENT, download_rc = 0;

	file->is_from_debuginfod = false;
	if (rc == -ENOENT)
		rc = open_regular(file, path);
	if (rc == 0)
		return true;
	if (servers && servers[0] && build_id &&
	    (download_rc = download(file, path, build_id)) == 0)
		return file->is_from_debuginfod = true;
	problem_describe(problem, "cannot read the source file %.300s: %s%s%s", path,
			 rc == -EINVAL ? "it is not a regular file" : strerror(-rc),
			 download_rc ? "; from debuginfod: " : "",
			 download_rc ? strerror(-download_rc) : "");
	problem_hint(problem, "give --source-dir a checkout of this build's sources%s",
		     download_rc ? "" : ", or set DEBUGINFOD_URLS");
	return false;
}

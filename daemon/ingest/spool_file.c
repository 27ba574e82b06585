#include "daemon/ingest/spool_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "daemon/core/counters.h"
#include "daemon/core/log.h"
#include "proto/import/import_report.h"

#define MAX_FILE_BYTES ((size_t)256 << 20)
#define REPORT_SUFFIX ".memprofd"
#define REJECTED "rejected"
#define REASON_SUFFIX ".reason"
#define MAX_REJECTED_FILES 1000

static bool ends_with(const char *name, const char *suffix)
{
	return strlen(name) > strlen(suffix) &&
	       strcmp(name + strlen(name) - strlen(suffix), suffix) == 0;
}

static int send_profile(struct importer *importer, const struct spool_file *file,
			struct slice content, struct problem *problem)
{
	struct import_source source = {file->name, content, file->status.st_mtim,
				       MAX(file->status.st_mtim.tv_sec, 0) * SECOND_MS +
					       file->status.st_mtim.tv_nsec / 1000000,
				       false};
	struct import_result result;
	int rc;

	/* Only a raw profile can be taken dump by dump. */
	if (file->has_writer && !raw_is_in(content))
		return problem_set(problem, -ENODATA, "it is still being written");
	binaries_add_system(&importer->binaries);
	if ((rc = importer_add(importer, &source, &result, problem)) < 0 ||
	    !importer_finish(importer, &result, 1))
		return rc;
	if (result.skipped == WIRE_SKIP_EXPIRED)
		return problem_set(problem, -ESTALE,
				   "it is older than anything that the daemon keeps");
	if (result.skipped == WIRE_SKIP_OLDER)
		log_limited("%s is left out, since a later dump of its process is stored",
			    file->name);
	if (result.dumps > 1 && !result.skipped)
		log_limited("%s has %zu dumps, and LLVM counts the live blocks again in each",
			    file->name, result.dumps);
	return 0;
}

int spool_file_send(const struct spool_file *file, int socket, const _Atomic bool *cancelled,
		    struct problem *problem)
{
	struct importer importer;
	struct buf content = {0};
	int rc;

	if (socket < 0)
		return -EAGAIN;
	importer_init(&importer, socket, MAX_FILE_BYTES);
	importer.channel.cancelled = cancelled;
	importer.binaries = (struct binaries){.on_behalf = true, .user = file->status.st_uid};
	if ((rc = importer_read(&importer, file->fd, &content, problem)) == 0) {
		struct slice bytes = {content.data, content.size};

		rc = ends_with(file->name, REPORT_SUFFIX)
			     ? import_report(&importer, &importer.channel, bytes,
					     &(struct import_batch){0}, problem)
			     : send_profile(&importer, file, bytes, problem);
	}
	if (importer.channel.error) {
		*problem = importer.channel.problem;
		rc = importer.channel.error == -EPROTO ? -EPROTO : -EAGAIN;
	}
	buf_free(&content);
	importer_free(&importer);
	return rc == -ENOMEM ? -EAGAIN : rc;
}

/* Others can write to the spool, so they could have put a link or a directory of theirs there. */
static int open_rejected(int spool)
{
	struct stat status;
	int fd;

	mkdirat(spool, REJECTED, 0750);
	fd = openat(spool, REJECTED, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0 || (fstat(fd, &status) == 0 && status.st_uid == geteuid()))
		return fd;
	close(fd);
	errno = EPERM;
	return -1;
}

static void drop_oldest_if_full(int rejected)
{
	int fd = openat(rejected, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *directory = fd < 0 ? NULL : fdopendir(fd);
	char oldest[NAME_MAX + 1] = "";
	time_t oldest_time = 0;
	struct dirent *entry;
	struct stat status;
	size_t count = 0;

	while (directory && (entry = readdir(directory))) {
		if (!ends_with(entry->d_name, REASON_SUFFIX) ||
		    fstatat(rejected, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
			continue;
		if (!count++ || status.st_ctime < oldest_time) {
			oldest_time = status.st_ctime;
			snprintf(oldest, sizeof oldest, "%s", entry->d_name);
		}
	}
	if (directory)
		closedir(directory);
	else if (fd >= 0)
		close(fd);
	if (count < MAX_REJECTED_FILES)
		return;
	unlinkat(rejected, oldest, 0);
	oldest[strlen(oldest) - strlen(REASON_SUFFIX)] = '\0';
	unlinkat(rejected, oldest, 0);
}

/* The reason's file is made first, and so claims a name that no earlier file has. */
static bool move_into(int rejected, const struct spool_file *file, const char *reason)
{
	char name[NAME_MAX + 1], reason_name[sizeof name + sizeof REASON_SUFFIX];
	int fd = -1;

	for (int attempt = 0; fd < 0 && attempt <= MAX_REJECTED_FILES; attempt++) {
		snprintf(name, sizeof name, attempt ? "%.200s~%d" : "%.200s", file->name, attempt);
		snprintf(reason_name, sizeof reason_name, "%s" REASON_SUFFIX, name);
		fd = openat(rejected, reason_name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640);
		if (fd < 0 && errno != EEXIST)
			return false;
	}
	if (fd < 0)
		return false;
	dprintf(fd, "%s\n", reason);
	close(fd);
	if (renameat(file->directory, file->name, rejected, name) == 0)
		return true;
	unlinkat(rejected, reason_name, 0);
	return false;
}

void spool_file_set_aside(const struct spool_file *file, const char *reason)
{
	int rejected = open_rejected(file->directory);

	if (rejected >= 0)
		drop_oldest_if_full(rejected);
	if (rejected >= 0 && move_into(rejected, file, reason)) {
		counters.spool_files_rejected++;
		log_limited("moved %s to the spool's " REJECTED " directory: %s", file->name,
			    reason);
	} else {
		log_limited("cannot move %s to the spool's " REJECTED " directory (%s): %s",
			    file->name, strerror(errno), reason);
	}
	if (rejected >= 0)
		close(rejected);
}

#include "daemon/ingest/spool.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/core/counters.h"
#include "daemon/core/directories.h"
#include "daemon/core/log.h"
#include "daemon/core/timer.h"
#include "daemon/core/worker.h"
#include "daemon/ingest/connection.h"
#include "daemon/ingest/spool_file.h"
#include "proto/base/clock.h"
#include "proto/base/units.h"
#include "proto/import/importer.h"

#define SCAN_EVERY_MS 250
#define MAX_WATCHED_FILES 100000
/* How long an unchanged file may still grow: a truncated one, and one whose pid is in use. */
#define TRUNCATED_PATIENCE_MS MINUTE_MS
#define LIVE_PID_PATIENCE_MS (7 * DAY_MS)

enum progress {
	SEEN,
	STORED,
	INCOMPLETE,
};

struct watched_file {
	ino_t key;
	off_t size;
	struct timespec modified;
	enum progress progress;
	uint64_t scan;
};

struct spool {
	struct ingest *ingest;
	struct table files;
	uint64_t scan;

	struct worker worker; /* its lock guards the rest */
	struct event *offered;
	int offered_fd; /* one end of a socket pair, for the loop to take; or -1 */
	uid_t offered_uid;
};

static void on_offered(evutil_socket_t fd UNUSED, short events UNUSED, void *argument)
{
	struct spool *spool = argument;

	worker_lock(&spool->worker);
	if (spool->offered_fd >= 0)
		connection_open(spool->ingest, spool->offered_fd,
				&(struct ucred){.uid = spool->offered_uid});
	spool->offered_fd = -1;
	worker_unlock(&spool->worker);
}

/* A connection like any other, in the name of the file's owner. */
static int connect_as(struct spool *spool, uid_t uid)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
		return -1;
	worker_lock(&spool->worker);
	if (spool->offered_fd >= 0)
		close(spool->offered_fd);
	spool->offered_fd = ends[0];
	spool->offered_uid = uid;
	worker_unlock(&spool->worker);
	event_active(spool->offered, 0, 0);
	return ends[1];
}

static int64_t age_ms(const struct stat *status)
{
	return wall_ms() - status->st_mtim.tv_sec * SECOND_MS;
}

/* LLVM's runtime keeps its file open between dumps, and ends the name with its pid. */
static bool has_writer(const struct spool_file *file)
{
	const char *dot = strrchr(file->name, '.');
	int64_t pid;

	/* A lease is refused while anyone writes. Its signal must be one that is ignored. */
	if (fcntl(file->fd, F_SETSIG, SIGURG) == 0 && fcntl(file->fd, F_SETLEASE, F_RDLCK) == 0) {
		fcntl(file->fd, F_SETLEASE, F_UNLCK);
		return false;
	}
	if (errno == EAGAIN)
		return true;
	return dot && parse_count(dot + 1, &pid) && pid > 0 && pid <= INT32_MAX &&
	       age_ms(&file->status) < LIVE_PID_PATIENCE_MS &&
	       (kill((pid_t)pid, 0) == 0 || errno == EPERM);
}

static bool is_unchanged(const struct watched_file *watched, const struct stat *status)
{
	return watched->key == status->st_ino && watched->size == status->st_size &&
	       watched->modified.tv_sec == status->st_mtim.tv_sec &&
	       watched->modified.tv_nsec == status->st_mtim.tv_nsec;
}

static void take_open_file(struct spool *spool, struct watched_file *watched,
			   struct spool_file *file)
{
	struct problem problem;
	int rc = 0;

	file->has_writer = has_writer(file);
	if (watched->progress == INCOMPLETE &&
	    (file->has_writer || age_ms(&file->status) < TRUNCATED_PATIENCE_MS))
		return;
	if (watched->progress != STORED)
		rc = spool_file_send(file, connect_as(spool, file->status.st_uid),
				     &spool->worker.stopping, &problem);
	if (rc == -EAGAIN || fstat(file->fd, &file->status) < 0 ||
	    !is_unchanged(watched, &file->status))
		return;
	counters.spool_files_stored += rc == 0 && watched->progress != STORED;
	watched->progress = rc == 0 ? STORED : INCOMPLETE;
	if (file->has_writer || (rc == -ENODATA && age_ms(&file->status) < TRUNCATED_PATIENCE_MS))
		return;
	if (rc < 0)
		spool_file_set_aside(file, problem.cause);
	else if (unlinkat(file->directory, file->name, 0) < 0)
		log_limited("cannot remove %s from the spool: %s", file->name, strerror(errno));
}

static void take_file(struct spool *spool, struct watched_file *watched, struct spool_file *file)
{
	if (!S_ISREG(file->status.st_mode)) {
		spool_file_set_aside(file,
				     "it is a link or a special file; only plain files are read");
		return;
	}
	file->fd = openat(file->directory, file->name,
			  O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
	if (file->fd < 0 && errno == EACCES)
		spool_file_set_aside(file, "the daemon may not read it; give the directory the "
					   "daemon's group and the setgid bit");
	if (file->fd < 0)
		return;
	if (fstat(file->fd, &file->status) == 0 && is_unchanged(watched, &file->status))
		take_open_file(spool, watched, file);
	close(file->fd);
}

/* A file is due once it has stayed the same from one scan to the next. */
static void look_at(struct spool *spool, int directory, const char *name, struct buf *due)
{
	struct spool_file file = {directory, name, .fd = -1};
	struct watched_file *watched;
	bool is_settled;

	if (name[0] == '.' || fstatat(directory, name, &file.status, AT_SYMLINK_NOFOLLOW) < 0 ||
	    S_ISDIR(file.status.st_mode))
		return;
	watched = spool->files.count < MAX_WATCHED_FILES
			  ? table_insert(&spool->files, &file.status.st_ino, NULL)
			  : table_find(&spool->files, &file.status.st_ino);
	if (!watched)
		return;
	is_settled = watched->scan && is_unchanged(watched, &file.status);
	watched->scan = spool->scan;
	if (!is_settled)
		*watched = (struct watched_file){watched->key, file.status.st_size,
						 file.status.st_mtim, SEEN, spool->scan};
	else if ((file.name = strdup(name)) && !buf_push(due, &file, sizeof file))
		free((char *)file.name);
} /* NOLINT(clang-analyzer-unix.Malloc): `due` has the name */

static int by_age(const void *left, const void *right)
{
	const struct spool_file *a = left, *b = right;

	return import_order(a->status.st_mtim, a->name, b->status.st_mtim, b->name);
}

static void take_due(struct spool *spool, struct buf *due)
{
	struct spool_file *files = BUF_ITEMS(due, struct spool_file);
	size_t count = BUF_COUNT(due, struct spool_file);

	if (count)
		qsort(files, count, sizeof *files, by_age);
	for (size_t i = 0; i < count; i++) {
		if (!spool->worker.stopping)
			take_file(spool, table_find(&spool->files, &files[i].status.st_ino),
				  &files[i]);
		free((char *)files[i].name);
	}
	buf_free(due);
}

static void scan(struct spool *spool)
{
	DIR *directory = opendir(spool->ingest->daemon->config->spool_dir);
	struct dirent *entry;
	struct buf due = {0};

	if (!directory)
		return;
	spool->scan++;
	while (!spool->worker.stopping && (entry = readdir(directory)))
		look_at(spool, dirfd(directory), entry->d_name, &due);
	take_due(spool, &due);
	closedir(directory);
	for (size_t i = spool->files.count; i--;) {
		struct watched_file *watched = table_at(&spool->files, i);

		if (watched->scan != spool->scan)
			table_remove(&spool->files, watched);
	}
}

static void *run(void *argument)
{
	struct spool *spool = argument;

	do
		scan(spool);
	while (worker_sleep(&spool->worker, monotonic_ms() + SCAN_EVERY_MS));
	return NULL;
}

static void free_spool(struct spool *spool)
{
	if (spool->offered_fd >= 0)
		close(spool->offered_fd);
	event_free_if_any(spool->offered);
	table_free(&spool->files);
	free(spool);
}

int spool_start(struct ingest *ingest, struct problem *problem)
{
	const char *path = ingest->daemon->config->spool_dir;
	struct spool *spool;
	int rc;

	if (!path)
		return 0;
	if ((rc = directory_create(path, 0750)) == 0 && access(path, R_OK | W_OK | X_OK) < 0)
		rc = -errno;
	if (rc < 0) {
		problem_describe(problem, "cannot use %.400s: %s", path, strerror(-rc));
		problem_hint(problem,
			     "set spool-dir to a directory that the daemon may read and write");
		return rc;
	}
	if (!(spool = malloc(sizeof *spool)))
		return problem_set(problem, -ENOMEM, "out of memory");
	*spool = (struct spool){ingest, .files = TABLE_OF(struct watched_file),
				.offered = evtimer_new(ingest->daemon->base, on_offered, spool),
				.offered_fd = -1};
	worker_init(&spool->worker, "spool");
	if ((rc = spool->offered ? worker_start(&spool->worker, run, spool, problem)
				 : problem_set(problem, -ENOMEM, "out of memory")) < 0) {
		free_spool(spool);
		return rc;
	}
	ingest->spool = spool;
	return 0;
}

void spool_stop(struct ingest *ingest)
{
	struct spool *spool = ingest->spool;

	if (!spool)
		return;
	worker_stop(&spool->worker);
	free_spool(spool);
	ingest->spool = NULL;
}

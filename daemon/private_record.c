/* `run -o`: takes in one command's profile as any daemon does, and saves the database as a file. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/core/directories.h"
#include "daemon/core/listener.h"
#include "daemon/core/log.h"
#include "daemon/ingest/ingest.h"
#include "daemon/private.h"
#include "daemon/store/read/backup.h"
#include "daemon/store/read/reader.h"
#include "daemon/store/writer.h"
#include "daemon/symbols/fetcher.h"
#include "daemon/symbols/symbolizer.h"
#include "proto/transport/places.h"

#define QUIET_WAIT_MS (2 * SECOND_MS)

struct destination {
	const char *name;	  /* as the user has typed it */
	char path[PATH_MAX];	  /* with a link followed */
	char temporary[PATH_MAX]; /* beside it */
};

static int cannot_write(const struct destination *file, const char *why, struct problem *problem)
{
	problem_describe(problem, "cannot write %.300s: %.180s", file->name, why);
	problem_hint(problem, "name a file in a directory that you may write to, with room for it");
	return -EIO;
}

static int create_temporary(const struct destination *file)
{
	return open(file->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

/* Finds out before the command starts, rather than after it has run for an hour. */
static int try_destination(struct destination *file, struct problem *problem)
{
	char log[PATH_MAX];
	struct stat status;
	int fd;

	if (stat(file->name, &status) == 0 && !S_ISREG(status.st_mode))
		return cannot_write(file, "it is not a regular file", problem);
	if ((!realpath(file->name, file->path) && !path_format(file->path, "%s", file->name)) ||
	    !path_format(log, "%s-wal", file->path) ||
	    !path_format(file->temporary, "%s.%d.part", file->path, getpid()))
		return cannot_write(file, strerror(errno), problem);
	if (access(log, F_OK) == 0)
		return cannot_write(file, "it is a database in use: it has a -wal file", problem);
	if ((fd = create_temporary(file)) < 0)
		return cannot_write(file, strerror(errno), problem);
	close(fd);
	unlink(file->temporary);
	return 0;
}

/* An earlier file of that name stays until the new one is whole. */
static int save(const struct private_daemon *self, const struct destination *file,
		struct problem *problem)
{
	static const _Atomic bool cancelled;
	int fd = create_temporary(file), rc;
	struct problem copying;

	if (fd < 0)
		return cannot_write(file, strerror(errno), problem);
	fchmod(fd, 0666 & ~self->user_umask);
	rc = backup_copy(self->daemon.database_path, file->temporary, &cancelled, &copying);
	if (rc < 0)
		cannot_write(file, copying.cause, problem);
	else if (fsync(fd) < 0 || rename(file->temporary, file->path) < 0)
		rc = cannot_write(file, strerror(errno), problem);
	close(fd);
	if (rc < 0)
		unlink(file->temporary);
	return rc;
}

static void warn_of_running(void *file, const char *name, int64_t count)
{
	if (count && strcmp(name, "running_processes") == 0)
		log_line("warning: %" PRId64 " of the command's processes still run%s; %s has the "
			 "profile only up to now",
			 count, count == 1 ? "s" : "", ((struct destination *)file)->name);
}

static void look_for_running(const char *database_path, struct destination *file)
{
	struct problem ignored;
	struct reader reader;

	if (reader_open(&reader, database_path, NULL, &ignored) < 0)
		return;
	reader_counts(&reader, warn_of_running, file);
	reader_close(&reader);
}

/* A downloaded debug file may need dwz's shared file, so there can be several turns. */
static int finish_symbols(const struct daemon *daemon, struct problem *problem)
{
	struct fetcher *fetcher = NULL;
	int rc = fetcher_start(daemon, &fetcher, problem);

	if (rc < 0)
		return rc;
	if ((fetcher || !symbolizer_settle(daemon->symbolizer, QUIET_WAIT_MS)) &&
	    isatty(STDERR_FILENO))
		log_line("looking up symbols%s", fetcher ? ", with debuginfod" : "");
	do
		symbolizer_settle(daemon->symbolizer, DAY_MS);
	while (fetcher_catch_up(fetcher));
	fetcher_stop(fetcher);
	return 1;
}

/* Returns 1 if the profile is to be saved. */
static int take_in(struct private_daemon *self, int listening_fd, struct problem *problem)
{
	struct daemon *daemon = &self->daemon;
	struct ingest *ingest;
	bool is_wanted;
	int rc;

	if ((rc = writer_start(daemon->config, daemon->database_path, files_expire, &daemon->writer,
			       problem)) < 0)
		return rc;
	if ((rc = symbolizer_start(daemon, &daemon->symbolizer, problem)) < 0)
		goto stop_writer;
	if ((rc = ingest_start(daemon, listening_fd, &ingest, problem)) < 0)
		goto stop_symbolizer;
	is_wanted = private_serve(self);
	if ((rc = ingest_stop(ingest, problem)) < 0)
		problem_hint(problem, "set TMPDIR to a directory with more room");
	else if ((rc = is_wanted))
		rc = finish_symbols(daemon, problem);

stop_symbolizer:
	symbolizer_stop(daemon->symbolizer);
stop_writer:
	writer_stop(daemon->writer);
	return rc;
}

int private_record(struct private_daemon *self, const char *path)
{
	struct problem *problem = &self->news.problem;
	struct destination file = {.name = path};
	struct listener listener;
	int rc;

	/* A server that root starts may report from workers that run as another user. */
	if (geteuid() == 0)
		chmod(self->news.directory, 0711);
	if ((rc = try_destination(&file, problem)) < 0 ||
	    (rc = listener_open(&listener, self->news.directory, INGEST_SOCKET, 0666, problem)) < 0)
		return rc;
	rc = take_in(self, listener.fd, problem);
	listener_close(&listener);
	if (rc > 0 && (rc = save(self, &file, problem)) == 0)
		look_for_running(self->daemon.database_path, &file);
	return rc;
}

/* `--file`: answers reports from a file. It has no writer, and takes in nothing. */
#include <poll.h>
#include <unistd.h>

#include "daemon/core/directories.h"
#include "daemon/core/listener.h"
#include "daemon/http/server.h"
#include "daemon/private.h"
#include "daemon/store/db/profile_file.h"
#include "proto/transport/places.h"

#define MAX_UNPACKED_BYTES GIBIBYTE

/* A large backup takes a while to check, and memprofctl may be stopped meanwhile. */
static int is_abandoned(void *argument UNUSED)
{
	return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) > 0;
}

static int prepare(struct private_daemon *self, const char *path, const char *scratch_name,
		   struct profile_file *file)
{
	char scratch[PATH_MAX];
	struct problem problem;
	int rc;

	path_format(scratch, "%s/%s", self->config.state_dir, scratch_name);
	if ((rc = profile_file_prepare(file, path, scratch, MAX_UNPACKED_BYTES, is_abandoned, NULL,
				       &problem)) == 0)
		return 0;
	problem_describe(&self->news.problem, "cannot read %.250s: %.240s", path, problem.cause);
	problem_hint(&self->news.problem, "%s", problem.hint);
	return rc;
}

int private_read(struct private_daemon *self, const char *path, const char *base_path)
{
	struct problem *problem = &self->news.problem;
	struct daemon *daemon = &self->daemon;
	struct profile_file file, base;
	struct listener listener;
	struct http_server *http;
	int rc;

	if ((rc = prepare(self, path, "file.db", &file)) < 0 ||
	    (base_path && (rc = prepare(self, base_path, "base.db", &base)) < 0) ||
	    (rc = listener_open(&listener, self->news.directory, CONTROL_SOCKET, 0600, problem)) <
		    0)
		return rc;
	path_format(daemon->database_path, "%s", file.path);
	daemon->file = &file;
	daemon->base_file = base_path ? &base : NULL;
	if ((rc = http_start(daemon, listener.fd, &http, problem)) == 0) {
		private_serve(self);
		http_stop(http);
	}
	listener_close(&listener);
	daemon->file = daemon->base_file = NULL;
	return rc;
}

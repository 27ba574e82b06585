/* POST /v1/backup. The copy is made beside the database, and sent from a file with no name. */
#include <errno.h>
#include <stdatomic.h>

#include "daemon/http/exchange.h"
#include "daemon/store/read/backup.h"
#include "proto/transport/mapping.h"

#define SYMBOL_WAIT_MS (5 * SECOND_MS)

static int attach(struct exchange *exchange, struct report *report, const char *path)
{
	int fd = mapping_open(path);
	struct evbuffer_file_segment *file = NULL;
	struct stat status;
	bool attached;

	if (fd < 0 || fstat(fd, &status) < 0 ||
	    !(file = evbuffer_file_segment_new(fd, 0, status.st_size, EVBUF_FS_CLOSE_ON_FREE))) {
		problem_describe(report->problem, "cannot read the copy: %s", strerror(errno));
		if (fd >= 0)
			close(fd);
		return -EIO;
	}
	/* With sendfile, so that it takes no memory. */
	evbuffer_set_flags(exchange->reply, EVBUFFER_FLAG_DRAINS_TO_FD);
	attached = evbuffer_add_file_segment(exchange->reply, file, 0, status.st_size) == 0;
	if (!attached)
		return problem_set(report->problem, -ENOMEM, "out of memory");
	evbuffer_file_segment_free(file);
	report->content_type = "application/vnd.sqlite3";
	report->result = json_pack("{sI}", "bytes", (json_int_t)status.st_size);
	return 0;
}

static int back_up(struct exchange *exchange, struct report *report)
{
	static atomic_flag running = ATOMIC_FLAG_INIT;
	char path[PATH_MAX];
	int rc;

	if (exchange->query[0])
		return problem_set(report->problem, -EINVAL, "a backup takes no parameters");
	if (atomic_flag_test_and_set(&running)) {
		problem_describe(report->problem, "another backup is being made");
		problem_hint(report->problem, "try again when it is done");
		return -EBUSY;
	}
	/* The copy has no binaries, so it must have the names. */
	symbolizer_settle(report->daemon->symbolizer, SYMBOL_WAIT_MS);
	files_incoming_path(report->daemon->config, "backup.db", path);
	if ((rc = backup_copy(report->daemon->database_path, path, report->reader->cancelled,
			      report->problem)) == 0)
		rc = attach(exchange, report, path);
	unlink(path);
	atomic_flag_clear(&running);
	return rc;
}

ROUTE(backup) = {"POST", "/v1/backup", 0, NULL, back_up};

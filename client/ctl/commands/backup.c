#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/ctl/link/sockets.h"
#include "client/ctl/print/human.h"
#include "client/ctl/print/output.h"

#define TIMEOUT_MS HOUR_MS
#define REQUEST                                                               \
	"POST /v1/backup HTTP/1.1\r\nHost: memprofd\r\nConnection: close\r\n" \
	"Content-Length: 0\r\n\r\n"
#define LENGTH_HEADER "Content-Length:"

static int explain(FILE *response, struct problem *problem)
{
	json_t *error = json_loadf(response, 0, NULL);
	const char *cause = text_at(error, "error"), *hint = text_at(error, "hint");

	problem_describe(problem, "%s", cause ? cause : "the daemon did not answer");
	problem_hint(problem, "%s", hint ? hint : "see the daemon's log");
	json_decref(error);
	return -EIO;
}

/* Returns the size of the body, which is left to be read: it can be larger than memory. */
static int64_t ask(FILE *response, struct problem *problem)
{
	int64_t size = -1;
	char line[1024];
	bool is_copy = socket_send(fileno(response), slice_of_text(REQUEST)) &&
		       fgets(line, sizeof line, response) && strstr(line, " 200 ");

	while (fgets(line, sizeof line, response) && line[0] != '\r')
		if (strncasecmp(line, LENGTH_HEADER, strlen(LENGTH_HEADER)) == 0)
			size = strtoll(line + strlen(LENGTH_HEADER), NULL, 10);
	return is_copy && size >= 0 ? size : explain(response, problem);
}

static int64_t cannot_write(const char *path, struct problem *problem)
{
	problem_describe(problem, "cannot write %.400s: %s", path, strerror(errno));
	problem_hint(problem, "name a file in a directory that you may write to, with room for it");
	return -EIO;
}

/* Returns the size. */
static int64_t download(FILE *out, const char *path, struct problem *problem)
{
	int fd = socket_connect(CONTROL_SOCKET, TIMEOUT_MS, problem);
	static char piece[256 << 10];
	int64_t size, copied = 0;
	FILE *response;

	if (fd < 0)
		return fd;
	if (!(response = fdopen(fd, "r"))) {
		close(fd);
		return problem_set(problem, -ENOMEM, "out of memory");
	}
	size = ask(response, problem);
	for (size_t got; size >= 0 && (got = fread(piece, 1, sizeof piece, response));
	     copied += (int64_t)got)
		if (fwrite(piece, got, 1, out) != 1)
			size = cannot_write(path, problem);
	fclose(response);
	if (size >= 0 && copied != size) {
		problem_describe(problem, "the daemon stopped in the middle of the copy");
		problem_hint(problem, "try again once it is back");
		return -EIO;
	}
	if (size >= 0 && (fflush(out) != 0 || (fsync(fileno(out)) < 0 && errno != EINVAL)))
		return cannot_write(path, problem);
	return size;
}

static int64_t download_to(int fd, const char *path, struct problem *problem)
{
	FILE *out = fd < 0 ? NULL : fdopen(fd, "w");
	int64_t size = out ? download(out, path, problem) : cannot_write(path, problem);

	if (out && fclose(out) != 0 && size >= 0)
		return cannot_write(path, problem);
	return size;
}

/* An earlier backup is replaced only by a whole one. */
static int64_t save(const char *path, struct problem *problem)
{
	char other[PATH_MAX + 32];
	struct stat status;
	int64_t size;

	if (strcmp(path, "-") == 0)
		return download_to(dup(STDOUT_FILENO), "the output", problem);
	snprintf(other, sizeof other, "%s-wal", path);
	if (access(other, F_OK) == 0) {
		problem_describe(problem, "%.400s is a database in use: it has a -wal file", path);
		problem_hint(problem, "name another file");
		return -EBUSY;
	}
	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		return download_to(open(path, O_WRONLY | O_CLOEXEC), path, problem);
	snprintf(other, sizeof other, "%s.%d.part", path, getpid());
	size = download_to(open(other, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640), path,
			   problem);
	if (size >= 0 && rename(other, path) < 0)
		size = cannot_write(path, problem);
	if (size < 0)
		unlink(other);
	return size;
}

static int run_backup(struct invocation *invocation)
{
	const char *path = invocation->operands[0];
	struct problem problem;
	int64_t size;

	if (invocation->operand_count != 1 || !path[0])
		return fail_usage(invocation->command,
				  "name one file to write, or - for standard output");
	if (strcmp(path, "-") == 0 && isatty(STDOUT_FILENO))
		return fail_usage(invocation->command, "a database is not written to a terminal");
	if ((size = save(path, &problem)) < 0)
		return fail_with(EXIT_FAILED, &problem);
	if (strcmp(path, "-") != 0)
		print_line("Saved %s to %s", human_bytes(size).text, path);
	return EXIT_DONE;
}

COMMAND(backup) = {
	.name = "backup",
	.topic = TOPIC_MAINTAIN,
	.reach = REACH_CHANGES,
	.operands = "FILE",
	.summary = "copy the database while the daemon runs",
	.description = "Writes the database as it is at one moment, with all that has been "
		       "acknowledged by then. FILE may be - for standard output. To restore, stop "
		       "the daemon, remove profiles.db* from its state directory, and put the copy "
		       "there as profiles.db.",
	.example = "memprofctl backup profiles-backup.db",
	.run = run_backup,
};

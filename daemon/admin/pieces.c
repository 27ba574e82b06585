#include "daemon/admin/pieces.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "proto/base/text.h"
#include "proto/base/units.h"

struct piece piece_new(const struct exchange *exchange)
{
	struct piece piece = {.size = (int64_t)evbuffer_get_length(exchange->body)};

	snprintf(piece.upload, sizeof piece.upload, "whole-%d", gettid());
	return piece;
}

bool piece_set(struct piece *piece, const char *name, const char *value)
{
	if (strcmp(name, "upload") == 0 && text_is_hex(value) &&
	    strlen(value) <= PIECE_MAX_ID_DIGITS)
		return snprintf(piece->upload, sizeof piece->upload, "%s", value) > 0;
	return (strcmp(name, "offset") == 0 && parse_count(value, &piece->offset)) ||
	       (strcmp(name, "size") == 0 && parse_count(value, &piece->size));
}

static int append(int fd, const struct piece *piece, struct evbuffer *body, struct problem *problem)
{
	int64_t size = (int64_t)evbuffer_get_length(body);

	if (lseek(fd, 0, SEEK_END) != piece->offset || size > piece->size - piece->offset) {
		problem_describe(problem, "this piece does not continue the upload");
		problem_hint(problem, "send the file again from offset 0");
		return -EINVAL;
	}
	while (evbuffer_get_length(body))
		if (evbuffer_write(body, fd) < 0)
			return problem_set(problem, -EIO, "cannot store it: %s", strerror(errno));
	return 0;
}

int piece_take(const struct piece *piece, struct exchange *exchange, struct report *report,
	       file_taker *take, void *argument)
{
	const struct config *config = report->daemon->config;
	int64_t end = saturating_add(piece->offset, (int64_t)evbuffer_get_length(exchange->body));
	char path[PATH_MAX];
	int fd, rc;

	if (!piece->offset)
		files_remove_abandoned(config);
	files_incoming_path(config, piece->upload, path);
	fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | (piece->offset ? 0 : O_TRUNC), 0600);
	if (fd < 0)
		return problem_set(report->problem, -EIO, "cannot store it: %s", strerror(errno));
	rc = append(fd, piece, exchange->body, report->problem);
	if (rc == 0 && end == piece->size)
		rc = take(report, argument, fd, path);
	else if (rc == 0)
		report->result = json_pack("{sI}", "received", (json_int_t)end);
	if (rc < 0)
		unlink(path);
	close(fd);
	return rc;
}

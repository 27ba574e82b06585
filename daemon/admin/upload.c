/* POST /v1/symbols. Debug files outgrow any request held in memory, so they come in pieces. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/http/exchange.h"
#include "daemon/store/read/lookups.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/formats/elf_unpack.h"
#include "proto/transport/mapping.h"

#define MAX_ID_DIGITS 32

struct piece {
	char upload[MAX_ID_DIGITS + 1];
	int64_t offset, size;
	char *name;
};

static int set_parameter(void *argument, const char *name, const char *value,
			 struct problem *problem)
{
	struct piece *piece = argument;

	if (strcmp(name, "upload") == 0 && text_is_hex(value) && strlen(value) <= MAX_ID_DIGITS) {
		snprintf(piece->upload, sizeof piece->upload, "%s", value);
		return 0;
	}
	if (strcmp(name, "name") == 0 && !piece->name && strlen(value) <= WIRE_MAX_PATH) {
		piece->name = text_valid(slice_of_text(value));
		return 0;
	}
	if ((strcmp(name, "offset") == 0 && parse_count(value, &piece->offset)) ||
	    (strcmp(name, "size") == 0 && parse_count(value, &piece->size)))
		return 0;
	problem_describe(problem, "'%.100s' is not valid for %.100s", value, name);
	problem_hint(problem,
		     "the parameters are upload (up to 32 hex digits), offset, size and name");
	return -EINVAL;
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

static void describe(struct report *report, const struct build_id *id, bool has_debug_info)
{
	char build_id[BUILD_ID_TEXT_SIZE];
	struct db *db = &report->reader->db;
	struct lookup_progress progress;

	text_hex(build_id, id->bytes, id->size);
	db_begin(db);
	progress = lookups_progress(db, build_id);
	if (db_end(db))
		report->result = json_pack(
			"{ss sb sI sI sI}", "build_id", build_id, "debug_info", has_debug_info,
			"addresses", (json_int_t)progress.addresses, "resolved",
			(json_int_t)progress.resolved, "pending", (json_int_t)progress.pending);
}

static int adopt(struct report *report, int fd, const char *path, const char *origin)
{
	const struct daemon *daemon = report->daemon;
	struct slice content = mapping_of(fd);
	struct file_name name = {OWNER_ADDED, (int64_t)content.size, elf_module_id(content),
				 elf_is_debug_part(content) ? FILE_PART : FILE_PLAIN};
	bool has_debug_info = name.role == FILE_PART || elf_has_debug_section(content, "info");
	Elf64_Ehdr header;
	bool is_elf = elf_header(content, &header);
	int rc;

	mapping_free(content);
	if (!is_elf)
		return problem_set(report->problem, -ENOEXEC, "it is not a 64-bit ELF file");
	if (fdatasync(fd) < 0)
		return problem_set(report->problem, -EIO, "cannot store it: %s", strerror(errno));
	if ((rc = symbolizer_adopt(daemon->symbolizer, &name, path, origin, report->problem)) < 0)
		return rc;
	symbolizer_settle(daemon->symbolizer, MIN(daemon->config->symbol_timeout_ms, MINUTE_MS));
	describe(report, &name.build_id, has_debug_info);
	return 0;
}

static int take_piece(struct report *report, const struct piece *piece, struct evbuffer *body)
{
	const struct config *config = report->daemon->config;
	int64_t end = saturating_add(piece->offset, (int64_t)evbuffer_get_length(body));
	char path[PATH_MAX];
	int fd, rc;

	if (piece->size > config->symbol_quota) {
		problem_describe(report->problem, "it is larger than symbol-quota");
		problem_hint(report->problem, "start memprofd with a larger --symbol-quota");
		return -EDQUOT;
	}
	if (!piece->offset)
		files_remove_abandoned(config);
	files_incoming_path(config, piece->upload, path);
	fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | (piece->offset ? 0 : O_TRUNC), 0600);
	if (fd < 0)
		return problem_set(report->problem, -EIO, "cannot store it: %s", strerror(errno));
	rc = append(fd, piece, body, report->problem);
	if (rc == 0 && end == piece->size)
		rc = adopt(report, fd, path, piece->name);
	else if (rc == 0)
		report->result = json_pack("{sI}", "received", (json_int_t)end);
	if (rc < 0)
		unlink(path);
	close(fd);
	return rc;
}

static int upload_symbols(struct exchange *exchange, struct report *report)
{
	struct piece piece = {.size = (int64_t)evbuffer_get_length(exchange->body)};
	int rc;

	snprintf(piece.upload, sizeof piece.upload, "whole-%d", gettid());
	if ((rc = exchange_parameters(exchange, set_parameter, &piece, report->problem)) == 0)
		rc = take_piece(report, &piece, exchange->body);
	free(piece.name);
	return rc;
}

ROUTE(symbols) = {"POST", "/v1/symbols", 0, NULL, upload_symbols};

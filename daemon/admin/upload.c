/* POST /v1/symbols: a binary or a debug file. */
#include <errno.h>
#include <stdlib.h>

#include "daemon/admin/pieces.h"
#include "daemon/store/read/lookups.h"
#include "proto/base/text.h"
#include "proto/formats/elf_unpack.h"
#include "proto/transport/mapping.h"

struct upload {
	struct piece piece;
	char *name;
};

static int set_parameter(void *argument, const char *name, const char *value,
			 struct problem *problem)
{
	struct upload *upload = argument;

	if (piece_set(&upload->piece, name, value))
		return 0;
	if (strcmp(name, "name") == 0 && !upload->name && strlen(value) <= WIRE_MAX_PATH) {
		upload->name = text_valid(slice_of_text(value));
		return 0;
	}
	problem_describe(problem, "'%.100s' is not valid for %.100s", value, name);
	problem_hint(problem, "the parameters are " PIECE_PARAMETERS " and name");
	return -EINVAL;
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

static int adopt(struct report *report, void *origin, int fd, const char *path)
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

static int upload_symbols(struct exchange *exchange, struct report *report)
{
	struct upload upload = {piece_new(exchange), NULL};
	int rc = exchange_parameters(exchange, set_parameter, &upload, report->problem);

	if (rc == 0 && upload.piece.size > report->daemon->config->symbol_quota) {
		rc = problem_set(report->problem, -EDQUOT, "it is larger than symbol-quota");
		problem_hint(report->problem, "start memprofd with a larger --symbol-quota");
	}
	if (rc == 0)
		rc = piece_take(&upload.piece, exchange, report, adopt, upload.name);
	free(upload.name);
	return rc;
}

ROUTE(symbols) = {"POST", "/v1/symbols", 0, NULL, upload_symbols};

/* POST /v1/import: a file of `run -o`, or a backup. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/admin/pieces.h"
#include "daemon/core/directories.h"
#include "daemon/store/merge.h"
#include "proto/base/text.h"
#include "proto/base/units.h"

/* The writer stores a file in one transaction, and senders wait meanwhile. */
#define MAX_FILE_BYTES (256 * MEBIBYTE)

struct import {
	struct piece piece;
	int64_t uid;
	char *service;
	json_t *labels;
};

static bool add_label(json_t *labels, const char *text)
{
	struct wire_hello names = {.service = slice_of_text("any")};
	char *key, *value;
	bool is_added;

	if (wire_add_label(&names, text) || wire_check_names(&names))
		return false;
	key = text_valid(names.labels[0].key);
	value = text_valid(names.labels[0].value);
	is_added = json_object_set_new(labels, key, json_string(value)) == 0;
	free(key);
	free(value);
	return is_added;
}

static int set_parameter(void *argument, const char *name, const char *value,
			 struct problem *problem)
{
	struct import *import = argument;

	if (piece_set(&import->piece, name, value) ||
	    (strcmp(name, "uid") == 0 && parse_count(value, &import->uid) &&
	     import->uid <= UINT32_MAX) ||
	    (strcmp(name, "label") == 0 && add_label(import->labels, value)) ||
	    (strcmp(name, "service") == 0 && !import->service &&
	     !wire_check_names(&(struct wire_hello){.service = slice_of_text(value)}) &&
	     (import->service = text_valid(slice_of_text(value)))))
		return 0;
	problem_describe(problem, "'%.100s' is not valid for %.100s", value, name);
	problem_hint(problem, "the parameters are " PIECE_PARAMETERS ", uid, service and label");
	return -EINVAL;
}

static int is_stopping(void *reader)
{
	return *((const struct reader *)reader)->cancelled;
}

static int store(struct report *report, const struct import *import,
		 const struct profile_file *file)
{
	const struct daemon *daemon = report->daemon;
	char *labels = json_dumps(import->labels, JSON_COMPACT);
	struct merge merge = {daemon->config, file, import->uid, import->service, .labels = labels};
	struct writer_job job = {.write = merge_write, .argument = &merge, .kind = JOB_ADDS_DATA};

	if (!labels)
		return problem_set(report->problem, -ENOMEM, "out of memory");
	writer_submit(daemon->writer, &job);
	writer_wait(daemon->writer, &job);
	free(labels);
	if (!job.committed) {
		problem_describe(report->problem, "the database cannot be written");
		problem_hint(report->problem, "see 'memprofctl status'");
		return -EIO;
	}
	if (merge.refusal.cause[0]) {
		*report->problem = merge.refusal;
		return -ESTALE;
	}
	symbolizer_wake(daemon->symbolizer);
	report->result =
		json_pack("{sb sI sI sI}", "already_imported", merge.is_known, "allocs",
			  (json_int_t)merge.allocs, "alloc_bytes", (json_int_t)merge.alloc_bytes,
			  "checks", (json_int_t)merge.checks);
	return 0;
}

static int take_file(struct report *report, void *import, int fd UNUSED, const char *path)
{
	struct profile_file file;
	char scratch[PATH_MAX];
	int rc;

	path_format(scratch, "%s.copy", path);
	rc = profile_file_prepare(&file, path, scratch, MAX_FILE_BYTES, is_stopping, report->reader,
				  report->problem);
	if (rc == 0)
		rc = store(report, import, &file);
	unlink(scratch);
	unlink(path);
	return rc;
}

static int import_file(struct exchange *exchange, struct report *report)
{
	struct import import = {piece_new(exchange), getuid(), NULL, json_object()};
	int rc = exchange_parameters(exchange, set_parameter, &import, report->problem);

	if (rc == 0 && import.piece.size > MAX_FILE_BYTES) {
		rc = problem_set(report->problem, -EFBIG, "it is larger than 256 MiB");
		problem_hint(report->problem, "read it with --file");
	}
	if (rc == 0)
		rc = piece_take(&import.piece, exchange, report, take_file, &import);
	free(import.service);
	json_decref(import.labels);
	return rc;
}

ROUTE(import) = {"POST", "/v1/import", 0, NULL, import_file};

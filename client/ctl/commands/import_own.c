#include "client/ctl/commands/import_own.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/ctl/link/control.h"
#include "client/ctl/link/sockets.h"
#include "client/ctl/print/output.h"
#include "proto/formats/database.h"
#include "proto/import/import_report.h"

static void put_names(struct buf *query, const struct wire_hello *names)
{
	char text[2 * WIRE_MAX_NAME + 2];

	buf_printf(query, "uid=%u", geteuid());
	if (names->service.size) {
		snprintf(text, sizeof text, "%.*s", (int)names->service.size, names->service.data);
		control_put_parameter(query, "service", text);
	}
	for (const struct wire_label *each = names->labels;
	     each < names->labels + names->label_count; each++) {
		snprintf(text, sizeof text, "%.*s=%.*s", (int)each->key.size, each->key.data,
			 (int)each->value.size, each->value.data);
		control_put_parameter(query, "label", text);
	}
}

static int import_database(const struct importer *importer, struct slice content,
			   struct import_batch *outcome, struct problem *problem)
{
	struct buf query = {0};
	json_t *answer;
	int status;

	put_names(&query, &importer->names);
	control_set_timeout(HOUR_MS);
	status = control_upload("import", &query, content, &answer, problem);
	buf_free(&query);
	if (status != EXIT_DONE)
		return -EIO;
	*outcome =
		(struct import_batch){number_at(answer, "allocs"), number_at(answer, "alloc_bytes"),
				      number_at(answer, "checks"), 0};
	if (json_is_true(json_object_get(answer, "already_imported")))
		outcome->skipped = WIRE_SKIP_DUPLICATE;
	json_decref(answer);
	return 0;
}

static int import_spool_file(struct importer *importer, struct slice content,
			     struct import_batch *outcome, struct problem *problem)
{
	struct channel channel = {.fd = socket_connect(INGEST_SOCKET, 5 * SECOND_MS, problem)};
	int rc;

	if (channel.fd < 0)
		return channel.fd;
	rc = import_report(importer, &channel, content, outcome, problem);
	if (channel.error) {
		*problem = channel.problem;
		rc = channel.error;
	}
	channel_close(&channel);
	return rc;
}

int import_own_file(struct importer *importer, const struct import_source *source,
		    struct import_batch *outcome, struct problem *problem)
{
	if (source->is_time_given)
		return problem_set(problem, -EINVAL, "it keeps its own times; leave --time out");
	return (database_is_in(source->content)
			? import_database(importer, source->content, outcome, problem)
			: import_spool_file(importer, source->content, outcome, problem));
}

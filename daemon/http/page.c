/* The web page's files, which are built into the daemon. */
#include <errno.h>

#include "daemon/core/embedded.h"
#include "daemon/http/exchange.h"

#define FILES_PATH "/web/"

static const char *type_of(const char *name)
{
	const char *extension = strrchr(name, '.');

	if (strcmp(extension, ".js") == 0)
		return "text/javascript; charset=utf-8";
	return strcmp(extension, ".css") == 0 ? "text/css; charset=utf-8"
					      : "text/html; charset=utf-8";
}

/* The page keeps its state in the query string, which is not for the daemon. */
static int serve_file(struct exchange *exchange, struct report *report)
{
	const char *name = exchange->path[1] ? exchange->path + strlen(FILES_PATH) : "index.html";

	for (const struct embedded_file *file = embedded_web; file->name; file++) {
		if (strcmp(file->name, name) != 0)
			continue;
		buf_put(&report->body, file->content, file->size);
		report->content_type = type_of(name);
		report->result = json_object();
		return 0;
	}
	return problem_set(report->problem, -ENOENT, "the page has no file %.200s", name);
}

ROUTE(page) = {"GET", "/", 0, NULL, serve_file};

ROUTE(page_files) = {"GET", FILES_PATH "*", 0, NULL, serve_file};

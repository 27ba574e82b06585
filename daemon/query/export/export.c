#include "daemon/query/export/export.h"

#include <errno.h>

REGISTRY(export_formats, struct export_format);

static int report_export(struct report *report)
{
	REGISTRY_FOREACH (export_formats, struct export_format, format) {
		if (strcmp(format->name, report->request->format) == 0) {
			report->content_type = format->content_type;
			return format->write(report);
		}
	}
	return problem_set(report->problem, -EINVAL, "this daemon cannot export %s",
			   report->request->format);
}

ROUTE(export) = {"GET", "/v1/export", EXPORT_TAKES, report_export, NULL};

/* A file format of `memprofctl export`. */
#pragma once

#include "daemon/query/engine/report.h"

struct export_format {
	const char *name, *content_type;
	/* Fills the report's body, and sets its result to the summary: contexts, bytes, warnings.
	 */
	report_function *write;
};

#define EXPORT_FORMAT(name) REGISTERED(export_formats, struct export_format, name##_format)

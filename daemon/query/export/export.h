/* A file format of `memprofctl export`. */
#pragma once

#include "daemon/query/export/llvm_export.h"

typedef void sums_writer(struct report *report, const struct sums *sums,
			 const struct metric *metric);

/* It has one of the two writers, which fills the report's body. */
struct export_format {
	const char *name, *content_type;
	sums_writer *write_sums;			/* for viewers: from each stack's sums */
	void (*write_mibs)(struct llvm_export *export); /* for LLVM: from the whole MIBs */
};

#define EXPORT_FORMAT(name) REGISTERED(export_formats, struct export_format, name##_format)

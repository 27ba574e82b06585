/* Shared by the exports in LLVM's formats: the contexts, and counts of what was left out. */
#pragma once

#include "daemon/query/export/from_idle.h"

enum omission {
	OMITTED_NO_BLOCKS,
	OMITTED_NO_ACCESSES,
	OMITTED_NO_IDLE_TIME,
	OMITTED_NO_SOURCE,
	OMISSION_COUNT,
};

struct export_amount {
	int64_t contexts, bytes;
};

struct llvm_export {
	struct report *report;
	struct full_rows rows; /* by id */
	struct buf series;     /* struct series */
	struct table modules;  /* struct exported_module */
	struct export_amount exported, cold, omitted[OMISSION_COUNT];
	struct from_idle idle; /* with --from-idle */
	json_t *warnings;
	bool needs_symbols; /* set by a format that would be wrong without all of them */
};

struct exported_module {
	const struct stored_module *key;
	bool is_program;
	uint64_t lowest, highest; /* of its addresses that were asked for */
};

/* Calls `write` on what the request matches, and sets the summary. Fails if nothing is exported. */
int llvm_export_run(struct report *report, void (*write)(struct llvm_export *export));

/* The row's blocks that have access counts, or NULL. The others are counted as left out. */
const struct mib *llvm_export_measured(struct llvm_export *export, const struct full_row *row);

/* The module of a location; NULL if it is in none. Valid until the next call. */
const struct exported_module *llvm_export_module(struct llvm_export *export,
						 const struct stored_location *location);

void llvm_export_count(struct llvm_export *export, const struct mib *mib);
void llvm_export_omit(struct llvm_export *export, enum omission why, int64_t bytes);
void llvm_export_warn(struct llvm_export *export, const char *warning);

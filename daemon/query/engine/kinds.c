#include "daemon/query/engine/kinds.h"

#include <stdlib.h>

void kinds_narrow(struct scope *scope)
{
	struct series *all = BUF_ITEMS(&scope->matching, struct series);
	size_t count = BUF_COUNT(&scope->matching, struct series), kept = 0;

	scope->memory = scope->report->reader->db.memory;
	if (scope->memory != MEMORY_MMAP)
		return;
	for (size_t i = 0; i < count; i++) {
		if (all[i].fields & SERIES_TRACKS_MAPPINGS)
			all[kept++] = all[i];
		else
			free(all[i].texts);
	}
	scope->matching.size = kept * sizeof *all;
	scope->lacks_kind = count && !kept;
	if (kept && kept < count && scope->report->request->has_kind)
		report_warn(
			scope->report,
			json_string(
				"some profiles that match do not track mappings, and are left out"));
}

static int64_t last_bytes(struct scope *scope, const struct process *process,
			  enum memory_kind memory)
{
	enum memory_kind before = kinds_switch(scope->report, memory);
	int64_t bytes = scope_last_level(scope, process).bytes;

	kinds_switch(scope->report, before);
	return bytes;
}

int64_t scope_last_mapped(struct scope *scope, const struct process *process)
{
	return process->series->fields & SERIES_TRACKS_MAPPINGS
		       ? last_bytes(scope, process, MEMORY_MMAP)
		       : UNKNOWN;
}

static void note_found(void *found, const struct series *series UNUSED,
		       const struct reading *reading UNUSED)
{
	*(bool *)found = true;
}

bool scope_has_inherited(struct scope *scope, struct process_set processes)
{
	bool found = false;

	if (scope->memory != MEMORY_HEAP)
		return false;
	kinds_switch(scope->report, MEMORY_INHERITED);
	READ(live, scope->report->reader, processes,
	     &(struct scan){.detail = DETAIL_NONE, .merges = MERGE_SERIES | MERGE_CONTEXTS},
	     note_found, &found);
	kinds_switch(scope->report, MEMORY_HEAP);
	return found;
}

int64_t scope_last_inherited(struct scope *scope, const struct process *process)
{
	return last_bytes(scope, process, MEMORY_INHERITED);
}

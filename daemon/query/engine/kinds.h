/* How a scope treats the kinds of memory. Its reader reads the kind that is in db.memory. */
#pragma once

#include "daemon/query/engine/scope.h"

/* Has the report read another kind from now on. Returns the kind that it read so far. */
static inline enum memory_kind kinds_switch(const struct report *report, enum memory_kind memory)
{
	enum memory_kind before = report->reader->db.memory;

	report->reader->db.memory = memory;
	return before;
}

/* For mappings, leaves out the matching series that do not track them, and warns of that. */
void kinds_narrow(struct scope *scope);

/* An answer about one process's heap has all that it inherited, wherever that counts as live. */
static inline bool kinds_shows_inherited(const struct scope *scope)
{
	return !scope->has_allocated && scope->report->reader->db.memory == MEMORY_HEAP;
}

/* The bytes that a process had mapped at its last report, or UNKNOWN. Mapped is not resident. */
int64_t scope_last_mapped(struct scope *scope, const struct process *process);

/* Whether any of them holds inherited blocks. It is one reading for all. */
bool scope_has_inherited(struct scope *scope, struct process_set processes);

/* The bytes that a process still held of those that it had inherited. */
int64_t scope_last_inherited(struct scope *scope, const struct process *process);

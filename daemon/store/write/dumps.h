/*
 * Other profilers' dumps. Each has all that its process holds, and its totals since it began, so a
 * dump is stored whole and in one transaction.
 */
#pragma once

#include "daemon/store/db/resolutions.h"
#include "daemon/store/write/items.h"

/* Each of these three holds references to its items. */
struct dump_row {
	struct stack *stack;
	uint64_t stack_id; /* the importer's, which is the same in each dump of a process */
	struct tally allocated, live;
};

struct dump_names {
	struct module *module;
	size_t start, size; /* of its NAMES message, in `messages` */
};

struct dump_change {
	struct process_item *process; /* held by the changes; NULL while the dump is received */
	int64_t time_ms, window_ms;
	struct buf rows, names, messages;
};

/* Leaves it empty and usable. */
void dump_change_clear(struct dump_change *dump, struct catalog *catalog);

static inline size_t dump_change_bytes(const struct dump_change *dump)
{
	return dump->rows.capacity + dump->names.capacity + dump->messages.capacity;
}

/* For the writer. The row of the dump's process is already written. */
void dump_change_write(struct item_writer *items,
		       const struct resolution resolutions[RESOLUTION_IDS],
		       const struct dump_change *dump);

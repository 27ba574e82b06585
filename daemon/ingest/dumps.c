#include "daemon/ingest/dumps.h"

#include "daemon/core/counters.h"
#include "daemon/ingest/imports.h"
#include "daemon/ingest/processes.h"
#include "daemon/store/write/items.h"
#include "proto/base/clock.h"
#include "proto/wire/wire_dump.h"

static const char no_memory[] = "out of memory";

const char *dumps_add_records(const struct ingest *ingest, struct dump_change *dump)
{
	for (size_t i = 0; i < ingest->record_count; i++) {
		const struct record *record = &ingest->records[i].record;
		struct dump_row row = {ingest->records[i].stack, record->stack, record->allocated,
				       record->live};

		if (record->memory != MEMORY_HEAP || record->checks.count)
			return "a dump has only records of the heap";
		if (!buf_push(&dump->rows, &row, sizeof row))
			return no_memory;
		catalog_hold(&row.stack->item);
	}
	return NULL;
}

const char *dumps_add_names(struct dump_change *dump, const struct definitions *modules,
			    struct slice payload)
{
	struct dump_names kept = {.start = dump->messages.size, .size = payload.size};
	struct wire_names names;
	const char *wrong = wire_get_names(payload, &names);

	if (wrong)
		return wrong;
	if (!(kept.module = definitions_find(modules, names.module)))
		return "names belong to a module that is not defined";
	if (!buf_push(&dump->messages, payload.data, payload.size) ||
	    !buf_push(&dump->names, &kept, sizeof kept))
		return no_memory;
	catalog_hold(&kept.module->item);
	return NULL;
}

/* A process that is not stored has no series. NULL without memory. */
static struct process_item *load(struct ingest *ingest, struct series series, uint64_t layout,
				 int64_t pid)
{
	struct hash128 parts[2], token;
	struct process_item *process;

	/* The build id is left out: it depends on whether the importer found the program's file. */
	series.build_id = "";
	parts[0] = fields_hash(series_fields, &series);
	parts[1] = (struct hash128){layout, (uint64_t)pid};
	token = hash128(parts, sizeof parts);
	process = catalog_process(&ingest->catalog, (const uint8_t *)&token);
	if (process && !process->series)
		items_load_process(&ingest->db, &ingest->catalog, process);
	/* After a deletion, its dumps may come again from the first one on. */
	if (process && process->series && process->committed_batch &&
	    process->committed_batch == process->info.batch &&
	    !items_stored_batch(&ingest->db, (struct slice){(const uint8_t *)&token, sizeof token}))
		process->info.batch = process->committed_batch = process->info.reported_ms = 0;
	return process;
}

/*
 * Forked processes share a layout, and only some files' names have a pid. So a dump belongs to the
 * first process with its layout, unless their pids are known to differ.
 */
static struct process_item *find_process(struct ingest *ingest, const struct series *series,
					 const struct wire_dump *end)
{
	struct process_item *first = load(ingest, *series, end->layout, UNKNOWN), *own;

	if (!first || end->pid == UNKNOWN)
		return first;
	own = load(ingest, *series, end->layout, end->pid);
	if (own && !own->series &&
	    (!first->series || first->info.pid == UNKNOWN || first->info.pid == end->pid)) {
		catalog_release(&ingest->catalog, own);
		return first;
	}
	catalog_release(&ingest->catalog, first);
	return own;
}

static bool introduce(struct ingest *ingest, struct process_item *process,
		      struct series_item *series, const struct wire_dump *end)
{
	process->series = series;
	catalog_hold(&series->item);
	process->info.program = strdup(end->program);
	process->info.pid = end->pid;
	process->info.started_ms = process->info.reported_ms = end->time_ms;
	process->info.ended_ms = process->info.exit_status = process->start_ticks = UNKNOWN;
	return process->info.program && catalog_own_process(&ingest->catalog, process);
}

/* A process's `batch` is its highest rank. Copying a file changes its time, so ranks decide. */
static bool is_older(const struct process *process, const struct wire_dump *end)
{
	if (end->rank && process->batch && end->rank != process->batch)
		return end->rank < process->batch;
	return end->time_ms < process->reported_ms;
}

static const char *merge(struct ingest *ingest, struct process_item *process,
			 const struct import_change *import, struct dump_change *dump,
			 const struct wire_dump *end)
{
	size_t count = BUF_COUNT(&dump->rows, struct dump_row);

	dump->process = process;
	dump->time_ms = MAX(end->time_ms, process->info.reported_ms);
	dump->window_ms = ingest->daemon->config->window_ms;
	if (!changes_add_dump(&ingest->filling, import, dump))
		return no_memory;
	counters.batches++;
	counters.records += (int64_t)count;
	processes_note_dump(ingest, process, end->time_ms, end->rank);
	return NULL;
}

static const char *place(struct ingest *ingest, const struct import_change *import,
			 struct dump_change *dump, const struct wire_dump *end, struct buf *replies)
{
	struct process_item *process = find_process(ingest, &import->series->info, end);
	const char *wrong;

	if (ingest->db.error)
		wrong = "the daemon cannot read its database";
	else if (!process || (!process->series && !introduce(ingest, process, import->series, end)))
		wrong = no_memory;
	else if (!series_dump_traits(&process->series->info))
		wrong = "the dump's process id belongs to a running process";
	else if (is_older(&process->info, end))
		wrong = imports_reply_skipped(replies, end->number, WIRE_SKIP_OLDER);
	else
		wrong = merge(ingest, process, import, dump, end);
	catalog_release(&ingest->catalog, process);
	return wrong;
}

const char *dumps_end(struct ingest *ingest, struct series_item *series, struct dump_change *dump,
		      struct slice payload, struct buf *replies)
{
	struct import_change import = {{.uid = series->info.uid}, .series = series};
	struct wire_dump end;
	const char *wrong = wire_get_dump(payload, &end);
	enum wire_skip reason;

	if (wrong)
		return wrong;
	import.time_ms = end.time_ms = MIN(end.time_ms, wall_ms());
	memcpy(import.key.digest, end.digest.data, sizeof import.key.digest);
	reason = imports_reason_to_skip(ingest, &import);
	wrong = reason && !ingest->db.error ? imports_reply_skipped(replies, end.number, reason)
					    : place(ingest, &import, dump, &end, replies);
	dump_change_clear(dump, &ingest->catalog);
	return wrong;
}

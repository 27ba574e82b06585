#include "daemon/store/write/dumps.h"

#include "daemon/store/write/changes.h"
#include "daemon/store/write/live.h"
#include "daemon/store/write/symbols.h"
#include "daemon/store/write/totals.h"
#include "proto/wire/wire_dump.h"

/* Totals are written in pieces, since each takes far more memory than a dump's row. */
#define TOTALS_AT_ONCE 4096

void dump_change_clear(struct dump_change *dump, struct catalog *catalog)
{
	for (size_t i = 0; i < BUF_COUNT(&dump->rows, struct dump_row); i++)
		catalog_release(catalog, BUF_ITEMS(&dump->rows, struct dump_row)[i].stack);
	for (size_t i = 0; i < BUF_COUNT(&dump->names, struct dump_names); i++)
		catalog_release(catalog, BUF_ITEMS(&dump->names, struct dump_names)[i].module);
	buf_free(&dump->rows);
	buf_free(&dump->names);
	buf_free(&dump->messages);
}

static void write_totals(struct item_writer *items, const struct resolution *resolutions,
			 const struct dump_change *dump)
{
	const struct dump_row *rows = BUF_ITEMS(&dump->rows, struct dump_row);
	size_t count = BUF_COUNT(&dump->rows, struct dump_row);
	struct buf totals = {0};

	for (size_t i = 0; i < count; i++) {
		struct totals_change change = {dump->process, rows[i].stack, rows[i].stack_id,
					       window_start(dump->time_ms, dump->window_ms),
					       .allocated = rows[i].allocated};

		if (change.allocated.count && !buf_push(&totals, &change, sizeof change))
			db_out_of_memory(items->db);
		if (i + 1 == count || BUF_COUNT(&totals, struct totals_change) == TOTALS_AT_ONCE) {
			totals_write(items, resolutions, &totals);
			buf_truncate(&totals, 0);
		}
	}
	buf_free(&totals);
}

/* Several stacks can share a context: those that were not kept, and those with equal names. */
static void write_levels(struct item_writer *items, const struct dump_change *dump)
{
	const struct dump_row *rows = BUF_ITEMS(&dump->rows, struct dump_row);
	struct table levels = TABLE_OF(struct context_level);

	for (size_t i = 0; i < BUF_COUNT(&dump->rows, struct dump_row); i++) {
		struct context_level *level;
		int64_t context;

		if (!rows[i].live.count)
			continue;
		context = items_context_row(items, dump->process->series, rows[i].stack);
		if ((level = db_allocated(items->db, table_insert(&levels, &context, NULL))))
			tally_add(&level->live, &rows[i].live);
	}
	live_replace_all(items->db, dump->process->item.row, dump->time_ms, &levels);
	table_free(&levels);
}

/* Only the locations of stored contexts have rows, so the other names are dropped. */
static void write_names(struct db *db, const struct dump_change *dump,
			const struct dump_names *sent)
{
	const struct module *module = sent->module;
	struct wire_names names;
	int64_t location;

	if (module->item.generation != db->generation ||
	    wire_get_names((struct slice){dump->messages.data + sent->start, sent->size}, &names))
		return;
	location = db_integer(
		db,
		db_query(
			db,
			"UPDATE locations SET pending = 1 WHERE module = ? AND address = ? AND quality = 0"
			" RETURNING id",
			"ii", module->item.row, (int64_t)names.number),
		0);
	if (location)
		symbols_take_from_lookup(db, location, module->item.row, (int64_t)names.number,
					 &names.symbols, 0);
}

void dump_change_write(struct item_writer *items,
		       const struct resolution resolutions[RESOLUTION_IDS],
		       const struct dump_change *dump)
{
	write_totals(items, resolutions, dump);
	write_levels(items, dump);
	for (size_t i = 0; i < BUF_COUNT(&dump->names, struct dump_names); i++)
		write_names(items->db, dump, &BUF_ITEMS(&dump->names, struct dump_names)[i]);
}

/* Reads processes' resident memory from the cluster. */
#include <inttypes.h>

#include "daemon/clickhouse/reader.h"
#include "daemon/store/db/columns.h"

static void select_rows(struct reader *reader, const struct process *process)
{
	SQL(reader, "SELECT changed_ms, " RESIDENCY_COLUMNS);
	cluster_from(reader, "residency");
	SQL(reader, " WHERE process = %" PRId64 " AND ", process->row);
}

static void visit_rows(struct reader *reader, residency_visitor *visit, void *argument)
{
	for (struct cursor in = cluster_ask(reader); cluster_has_row(reader, &in);) {
		int64_t time_ms = row_integer(&in);
		struct residency residency;

		cursor_copy(&in, residency.field, sizeof residency.field);
		residency_set_title(&residency, cursor_sized(&in));
		if (!in.failed)
			visit(argument, time_ms, &residency);
	}
}

void cluster_residency(struct reader *reader, const struct process *process,
		       const struct range *range, residency_visitor *visit, void *argument)
{
	if (range && process->started_ms < range->from_ms) {
		select_rows(reader, process);
		SQL(reader, "changed_ms < %" PRId64 " ORDER BY changed_ms DESC LIMIT 1",
		    range->from_ms);
		visit_rows(reader, visit, argument);
	}
	select_rows(reader, process);
	if (range)
		cluster_put_pieces(reader, range);
	else
		SQL(reader, "resolution = %d", RESOLUTION_NOW);
	SQL(reader, " ORDER BY changed_ms");
	visit_rows(reader, visit, argument);
}

/* Reads the peaks of processes. */
#include "daemon/clickhouse/reader.h"

struct listed_process {
	int64_t key;
	const struct process *process;
};

static void visit_rows(struct reader *reader, const struct table *listed, peak_visitor *visit,
		       void *argument)
{
	struct cursor in = cluster_ask(reader);
	struct buf rows = reader->cluster->result;

	reader->cluster->result = (struct buf){0};
	while (cluster_has_row(reader, &in)) {
		int64_t id = row_integer(&in), context = row_integer(&in);
		const struct listed_process *own = table_find(listed, &id);
		struct peak peak = {.time_ms = row_integer(&in)};

		peak.bytes = row_integer(&in);
		peak.variance = row_real(&in);
		if (!own || in.failed)
			continue;
		if (context)
			context = cluster_see_context(reader, context, own->process->series->uid);
		visit(argument, own->process, context, &peak);
	}
	buf_free(&rows);
}

void cluster_peaks(struct reader *reader, struct process_set processes, const struct range *range,
		   bool of_stacks, peak_visitor *visit, void *argument)
{
	for (size_t done = 0; done < processes.count; done += IDS_PER_QUERY) {
		size_t count = MIN(processes.count - done, IDS_PER_QUERY);
		struct table listed = TABLE_OF(struct listed_process);

		for (size_t i = done; i < done + count; i++) {
			struct listed_process *each = reader_allocated(
				reader, table_insert(&listed, &processes.all[i].row, NULL));

			if (each)
				each->process = &processes.all[i];
		}
		SQL(reader, "SELECT process, context, time_ms, bytes, variance");
		cluster_from(reader, "peaks");
		SQL(reader, " WHERE context %s 0 AND ", of_stacks ? "!=" : "=");
		cluster_put_pieces(reader, range);
		SQL(reader, " AND ");
		cluster_put_ids(reader, "process", NULL, &processes.all[done].row, count,
				sizeof *processes.all);
		visit_rows(reader, &listed, visit, argument);
		table_free(&listed);
	}
}

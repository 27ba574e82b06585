#include "daemon/query/engine/plateaus.h"

#include <stdlib.h>

#include "daemon/query/engine/json.h"

/* Unlike rows, these are held in memory with their stacks. */
#define MAX_LISTED ((size_t)100)

void plateaus_add(struct report *report, struct table *plateaus, struct plateau plateau)
{
	struct plateau *kept =
		reader_allocated(report->reader, table_insert(plateaus, &plateau.key, NULL));

	if (kept && (plateau.risen_bytes > kept->risen_bytes ||
		     (plateau.risen_bytes == kept->risen_bytes &&
		      json_order_processes(plateau.details, kept->details) < 0))) {
		plateau.processes = kept->processes;
		json_decref(kept->details);
		*kept = plateau;
	} else {
		json_decref(plateau.details);
	}
	if (kept)
		kept->processes++;
}

static int by_rise(const void *left, const void *right, void *reader)
{
	const struct plateau *a = left, *b = right;
	int order = ORDER(b->risen_bytes, a->risen_bytes);

	return order ? order : keys_order_contexts(reader, a->context, b->context);
}

static json_t *plateau_to_json(struct report *report, const struct plateau *plateau)
{
	char *id = keys_context_id(report->reader, plateau->context);
	json_t *object =
		json_pack("{ss? sI sI}", "id", id, "risen_bytes", (json_int_t)plateau->risen_bytes,
			  "processes", (json_int_t)plateau->processes);

	free(id);
	json_object_update(object, plateau->details);
	rows_add_stack(report, object, plateau->context);
	return object;
}

void plateaus_answer(struct report *report, struct table *plateaus)
{
	size_t shown = MIN(rows_shown(report, plateaus->count), MAX_LISTED);
	json_t *listed = json_array();

	table_sort(plateaus, by_rise, report->reader);
	for (size_t i = 0; i < shown && !report->request->csv && !reader_failed(report->reader);
	     i++)
		json_array_append_new(listed, plateau_to_json(report, table_at(plateaus, i)));
	json_object_set_new(report->result, "levelled_off", listed);
	json_object_set_new(report->result, "levelled_off_count",
			    json_integer((json_int_t)plateaus->count));
	TABLE_FOREACH (struct plateau, plateau, plateaus)
		json_decref(plateau->details);
	table_free(plateaus);
}

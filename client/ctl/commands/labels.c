#include "client/ctl/print/human.h"
#include "client/ctl/print/rows.h"

static void print_labels(const struct invocation *invocation UNUSED, json_t *answer)
{
	json_t *rows = json_object_get(answer, "rows"), *row;
	struct grid grid = {0};
	size_t index;

	if (!json_array_size(rows)) {
		puts("These profiles have no labels. Give them some with 'run --label KEY=VALUE'.");
		return;
	}
	grid_column(&grid, "KEY", COLUMN_SHRINKS);
	grid_column(&grid, "VALUE", COLUMN_SHRINKS);
	grid_column(&grid, "RUNNING", COLUMN_RIGHT);
	grid_column(&grid, "SERVICES", COLUMN_SHRINKS);
	json_array_foreach (rows, index, row) {
		grid_cell(&grid, text_at(row, "key"));
		grid_cell(&grid, text_at(row, "value"));
		grid_cell(&grid, human_count(number_at(row, "running")).text);
		rows_list_cell(&grid, json_object_get(row, "services"), WIRE_MAX_PATH);
	}
	grid_print(&grid);
}

COMMAND(labels) = {
	.name = "labels",
	.topic = TOPIC_ASK,
	.summary = "list the labels and their values",
	.description =
		"Lists the labels of the processes that ran in the range, for --label and for "
		"--group label:KEY. RUNNING counts processes.",
	.example = "memprofctl labels --service api",
	.takes = LABELS_TAKES,
	.options = report_options,
	.run = run_report,
	.print = print_labels,
};

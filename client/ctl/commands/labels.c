#include "client/ctl/commands/command.h"
#include "client/ctl/print/human.h"

static void add_columns(struct grid *grid, const struct listing *listing UNUSED)
{
	grid_column(grid, "KEY", COLUMN_SHRINKS);
	grid_column(grid, "VALUE", COLUMN_SHRINKS);
	grid_column(grid, "RUNNING", COLUMN_RIGHT);
	grid_column(grid, "SERVICES", COLUMN_SHRINKS);
}

static void add_row(struct grid *grid, json_t *row, const struct listing *listing UNUSED)
{
	grid_cell(grid, text_at(row, "key"));
	grid_cell(grid, text_at(row, "value"));
	grid_cell(grid, human_count(number_at(row, "running")).text);
	rows_list_cell(grid, json_object_get(row, "services"), WIRE_MAX_PATH);
}

static void print_labels(struct listing *listing)
{
	if (listing->count)
		rows_print(listing);
	else
		puts("These profiles have no labels. Give them some with 'run --label KEY=VALUE'.");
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
	.add_columns = add_columns,
	.add_row = add_row,
	.print_listing = print_labels,
};

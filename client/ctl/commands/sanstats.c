#include <inttypes.h>

#include "client/ctl/commands/command.h"
#include "client/ctl/print/human.h"

static void add_row(struct grid *grid, json_t *row, const struct listing *listing)
{
	int64_t total = number_at(json_object_get(listing->answer, "total"), "count");
	struct buf text = {0};

	grid_cell(grid, human_count(number_at(row, "count")).text);
	grid_cell(grid, human_percent(number_at(row, "count"), total).text);
	grid_cell(grid, text_at(row, "kind"));
	human_put_function(&text, row, true);
	grid_cell_from(grid, &text);
	if (text_at(row, "file") && number_at(row, "line") != UNKNOWN)
		buf_printf(&text, "%s:%" PRId64, text_at(row, "file"), number_at(row, "line"));
	grid_cell_from(grid, &text);
	grid_cell(grid, text_at(row, "module"));
	grid_cell(grid, text_at(row, "address"));
	buf_free(&text);
}

static void add_columns(struct grid *grid, const struct listing *listing UNUSED)
{
	grid_column(grid, "COUNT", COLUMN_RIGHT);
	grid_column(grid, "SHARE", COLUMN_RIGHT | COLUMN_OPTIONAL);
	grid_column(grid, "KIND", COLUMN_LEFT);
	grid_function_column(grid, "FUNCTION");
	grid_column(grid, "SOURCE", COLUMN_SHRINKS | COLUMN_KEEPS_END | COLUMN_IF_FILLED);
	grid_column(grid, "MODULE", COLUMN_OPTIONAL);
	grid_column(grid, "ADDRESS", COLUMN_RIGHT | COLUMN_OPTIONAL);
}

COMMAND(sanstats) = {
	.name = "sanstats",
	.topic = TOPIC_ASK,
	.summary = "list how often each control-flow check ran",
	.description =
		"Lists the imported statistics of programs built with -fsanitize=cfi and "
		"-fsanitize-stats, summed by module, address and kind over all runs and hosts.",
	.example = "memprofctl sanstats --service api --limit 10",
	.takes = SANSTATS_TAKES,
	.options = report_options,
	.run = run_report,
	.add_columns = add_columns,
	.add_row = add_row,
};

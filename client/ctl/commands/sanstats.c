#include <inttypes.h>

#include "client/ctl/print/human.h"
#include "client/ctl/print/rows.h"

static void add_row(struct grid *grid, json_t *row, int64_t total)
{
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

static void print_sanstats(const struct invocation *invocation UNUSED, json_t *answer)
{
	struct grid grid = {0};
	size_t index;
	json_t *row;

	grid_column(&grid, "COUNT", COLUMN_RIGHT);
	grid_column(&grid, "SHARE", COLUMN_RIGHT | COLUMN_OPTIONAL);
	grid_column(&grid, "KIND", COLUMN_LEFT);
	grid_column(&grid, "FUNCTION", COLUMN_SHRINKS);
	grid_column(&grid, "SOURCE", COLUMN_SHRINKS | COLUMN_KEEPS_END | COLUMN_IF_FILLED);
	grid_column(&grid, "MODULE", COLUMN_OPTIONAL);
	grid_column(&grid, "ADDRESS", COLUMN_RIGHT | COLUMN_OPTIONAL);
	json_array_foreach (json_object_get(answer, "rows"), index, row)
		add_row(&grid, row, number_at(json_object_get(answer, "total"), "count"));
	grid_print(&grid);
	rows_print_remainder(answer);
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
	.print = print_sanstats,
};

#include <math.h>

#include "client/ctl/commands/command.h"
#include "client/ctl/print/human.h"
#include "proto/base/units.h"

static void add_row(struct grid *grid, json_t *row, const struct listing *listing UNUSED)
{
	double leak = real_at(row, "leak_bytes_per_second") * HOUR_MS / SECOND_MS;
	struct buf text = {0};

	grid_cell(grid, text_at(row, "service"));
	grid_cell(grid, human_count(number_at(row, "running")).text);
	grid_cell(grid, human_count(number_at(row, "killed")).text);
	buf_printf(&text, "%s%s", human_amount(&metric_live_bytes, leak, leak > 0).text,
		   isnan(leak) ? "" : "/h");
	grid_cell_from(grid, &text);
	grid_cell(grid, human_bytes(number_at(row, "resident_bytes")).text);
	grid_cell(grid, human_bytes(number_at(row, "live_bytes")).text);
	grid_cell(grid, human_error_at(row, "live_bytes").text);
	grid_cell(grid, human_bytes(number_at(row, "peak_bytes")).text);
	buf_free(&text);
}

static void add_columns(struct grid *grid, const struct listing *listing UNUSED)
{
	grid_column(grid, "SERVICE", COLUMN_SHRINKS);
	grid_column(grid, "RUNNING", COLUMN_RIGHT);
	grid_column(grid, "KILLED", COLUMN_RIGHT);
	grid_column(grid, "LEAK", COLUMN_RIGHT);
	grid_column(grid, "RSS", COLUMN_RIGHT);
	grid_column(grid, "LIVE", COLUMN_RIGHT);
	grid_column(grid, "ERROR", COLUMN_RIGHT | COLUMN_IF_FILLED | COLUMN_OPTIONAL);
	grid_column(grid, "PEAK", COLUMN_RIGHT);
}

static void print_overview(struct listing *listing)
{
	printf("%-10s %s\n\n", "Range", human_range(listing->answer).text);
	rows_print(listing);
}

COMMAND(overview) = {
	.name = "overview",
	.topic = TOPIC_ASK,
	.summary = "show how each service is doing, the worst first",
	.description =
		"Lists the services by the processes that were killed or crashed in the range, then "
		"by how fast their running processes leak, then by size. RSS and LIVE are those at "
		"the end of the range, and PEAK is the highest heap of any one process.",
	.example = "memprofctl overview --since 1d",
	.takes = OVERVIEW_TAKES,
	.options = report_options,
	.run = run_report,
	.add_columns = add_columns,
	.add_row = add_row,
	.print_listing = print_overview,
};

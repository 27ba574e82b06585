#include "client/ctl/commands/command.h"
#include "client/ctl/print/human.h"

#define SHORT_BUILD_DIGITS 8

static void add_row(struct grid *grid, json_t *row, const struct listing *listing UNUSED)
{
	grid_cell(grid, text_at(row, "service"));
	grid_cell(grid, human_count(number_at(row, "running")).text);
	grid_cell(grid, human_bytes(number_at(row, "live_bytes")).text);
	grid_cell(grid, human_bytes(number_at(row, "alloc_bytes")).text);
	grid_cell(grid, human_error_at(row, "alloc_bytes").text);
	rows_list_cell(grid, json_object_get(row, "builds"), SHORT_BUILD_DIGITS);
	rows_list_cell(grid, json_object_get(row, "hosts"), WIRE_MAX_PATH);
	grid_cell(grid, human_time(text_at(row, "reported")).text);
}

static void add_columns(struct grid *grid, const struct listing *listing UNUSED)
{
	grid_column(grid, "SERVICE", COLUMN_SHRINKS);
	grid_column(grid, "RUNNING", COLUMN_RIGHT);
	grid_column(grid, "LIVE", COLUMN_RIGHT);
	grid_column(grid, "ALLOCATED", COLUMN_RIGHT);
	grid_column(grid, "ERROR", COLUMN_RIGHT | COLUMN_IF_FILLED);
	grid_column(grid, "BUILDS", COLUMN_SHRINKS | COLUMN_IF_FILLED);
	grid_column(grid, "HOSTS", COLUMN_SHRINKS | COLUMN_OPTIONAL);
	grid_column(grid, "LAST REPORT", COLUMN_OPTIONAL);
}

COMMAND(services) = {
	.name = "services",
	.topic = TOPIC_ASK,
	.summary = "list the services, with their hosts and builds",
	.description = "Lists the services that ran in the range, with their builds and hosts, the "
		       "latest first. RUNNING counts processes.",
	.example = "memprofctl services --since 1d",
	.takes = SERVICES_TAKES,
	.options = report_options,
	.run = run_report,
	.add_columns = add_columns,
	.add_row = add_row,
};

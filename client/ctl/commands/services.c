#include "client/ctl/print/human.h"
#include "client/ctl/print/rows.h"

#define SHORT_BUILD_DIGITS 8

static void add_service(struct grid *grid, json_t *row)
{
	grid_cell(grid, text_at(row, "service"));
	grid_cell(grid, human_count(number_at(row, "running")).text);
	grid_cell(grid, human_bytes(number_at(row, "live_bytes")).text);
	grid_cell(grid, human_bytes(number_at(row, "alloc_bytes")).text);
	grid_cell(grid,
		  human_error(number_at(json_object_get(row, "standard_error"), "alloc_bytes"),
			      number_at(row, "alloc_bytes"))
			  .text);
	rows_list_cell(grid, json_object_get(row, "builds"), SHORT_BUILD_DIGITS);
	rows_list_cell(grid, json_object_get(row, "hosts"), WIRE_MAX_PATH);
	grid_cell(grid, human_time(text_at(row, "reported")).text);
}

static void print_services(const struct invocation *invocation UNUSED, json_t *answer)
{
	struct grid grid = {0};
	size_t index;
	json_t *row;

	grid_column(&grid, "SERVICE", COLUMN_SHRINKS);
	grid_column(&grid, "RUNNING", COLUMN_RIGHT);
	grid_column(&grid, "LIVE", COLUMN_RIGHT);
	grid_column(&grid, "ALLOCATED", COLUMN_RIGHT);
	grid_column(&grid, "ERROR", COLUMN_RIGHT | COLUMN_IF_FILLED);
	grid_column(&grid, "BUILDS", COLUMN_SHRINKS | COLUMN_IF_FILLED);
	grid_column(&grid, "HOSTS", COLUMN_SHRINKS | COLUMN_OPTIONAL);
	grid_column(&grid, "LAST REPORT", COLUMN_OPTIONAL);
	json_array_foreach (json_object_get(answer, "rows"), index, row)
		add_service(&grid, row);
	grid_print(&grid);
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
	.print = print_services,
};

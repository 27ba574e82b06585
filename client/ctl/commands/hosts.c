#include "client/ctl/commands/command.h"
#include "client/ctl/print/human.h"

static void add_row(struct grid *grid, json_t *row, const struct listing *listing UNUSED)
{
	grid_cell(grid, text_at(row, "host"));
	grid_cell(grid, text_at(row, "state"));
	grid_cell(grid, human_time(text_at(row, "last_contact")).text);
	grid_cell(grid, human_duration(number_at(row, "lag")).text);
	grid_cell(grid, text_at(row, "version"));
	grid_cell(grid, human_count(number_at(row, "dropped_records")).text);
	grid_cell(grid, human_count(number_at(row, "gaps")).text);
	rows_list_cell(grid, json_object_get(row, "notes"), WIRE_MAX_NAME);
}

static void add_columns(struct grid *grid, const struct listing *listing UNUSED)
{
	grid_column(grid, "HOST", COLUMN_SHRINKS);
	grid_column(grid, "STATE", COLUMN_LEFT);
	grid_column(grid, "LAST CONTACT", COLUMN_OPTIONAL);
	grid_column(grid, "LAG", COLUMN_RIGHT);
	grid_column(grid, "VERSION", COLUMN_SHRINKS | COLUMN_OPTIONAL);
	grid_column(grid, "DROPPED", COLUMN_RIGHT);
	grid_column(grid, "GAPS", COLUMN_RIGHT);
	grid_column(grid, "NOTES", COLUMN_SHRINKS | COLUMN_IF_FILLED);
}

COMMAND(hosts) = {
	.name = "hosts",
	.topic = TOPIC_MAINTAIN,
	.summary = "list the hosts that forward to a collector",
	.description =
		"Lists a collector's hosts, those that are silent or have gaps first. LAG is how far its data may be behind. DROPPED counts the records that a host's full outbox had to give up, and GAPS the times that batches went missing.",
	.example = "memprofctl hosts --server https://profiles:7741 --token-file read-token",
	.takes = HOSTS_TAKES,
	.options = report_options,
	.run = run_report,
	.add_columns = add_columns,
	.add_row = add_row,
};

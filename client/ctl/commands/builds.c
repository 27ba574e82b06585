#include "client/ctl/commands/command.h"
#include "client/ctl/print/human.h"

#define BUILD_DIGITS 12

static void add_row(struct grid *grid, json_t *row, const struct listing *listing UNUSED)
{
	struct buf text = {0};

	buf_printf(&text, "%.*s", BUILD_DIGITS,
		   text_at(row, "build_id") ? text_at(row, "build_id") : "");
	grid_cell_from(grid, &text);
	grid_cell(grid, human_time(text_at(row, "first_seen")).text);
	grid_cell(grid, human_time(text_at(row, "reported")).text);
	grid_cell(grid, human_count(number_at(row, "running")).text);
	rows_list_cell(grid, json_object_get(row, "services"), WIRE_MAX_PATH);
	rows_labels_cell(grid, json_object_get(row, "labels"));
	buf_free(&text);
}

static void add_columns(struct grid *grid, const struct listing *listing UNUSED)
{
	grid_column(grid, "BUILD", COLUMN_LEFT);
	grid_column(grid, "FIRST SEEN", COLUMN_LEFT);
	grid_column(grid, "LAST REPORT", COLUMN_OPTIONAL);
	grid_column(grid, "RUNNING", COLUMN_RIGHT | COLUMN_OPTIONAL);
	grid_column(grid, "SERVICES", COLUMN_SHRINKS);
	grid_column(grid, "LABELS", COLUMN_SHRINKS | COLUMN_IF_FILLED);
}

COMMAND(builds) = {
	.name = "builds",
	.topic = TOPIC_ASK,
	.summary = "list the builds, with their dates and labels",
	.description = "Lists the builds that ran in the range, the newest first. LABELS are those "
		       "that all of a build's processes have.",
	.example = "memprofctl builds --service api",
	.takes = BUILDS_TAKES,
	.options = report_options,
	.run = run_report,
	.add_columns = add_columns,
	.add_row = add_row,
};

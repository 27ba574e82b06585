#include <inttypes.h>

#include "client/ctl/commands/command.h"
#include "client/ctl/print/human.h"
#include "proto/base/text.h"

static void put_state(struct buf *out, json_t *process)
{
	int64_t exit_status = number_at(process, "exit_status");

	buf_put_text(out, text_at(process, "state") ? text_at(process, "state") : "");
	if (exit_status != UNKNOWN)
		buf_printf(out, " (%" PRId64 ")", exit_status);
	if (json_is_false(json_object_get(process, "clean_exit")))
		buf_put_text(out, " (no clean exit)");
	if (text_at(process, "watched_since"))
		buf_printf(out, ", attached %s",
			   human_time(text_at(process, "watched_since")).text);
}

/* Leaves out a title that only repeats the program's name, which the kernel cuts short. */
static const char *telling_title(json_t *process)
{
	const char *title = text_at(process, "title"), *program = text_at(process, "program");

	return title && program && strncmp(text_basename(program), title, strlen(title)) != 0
		       ? title
		       : "";
}

static void add_row(struct grid *grid, json_t *process, const struct listing *listing UNUSED)
{
	int64_t pid = number_at(process, "pid"), sample_bytes = number_at(process, "sample_bytes");
	struct buf text = {0};
	json_t *value;
	size_t index;

	if (pid != UNKNOWN)
		buf_printf(&text, "%" PRId64, pid);
	grid_cell_from(grid, &text);
	grid_cell(grid, text_at(process, "service"));
	put_state(&text, process);
	grid_cell_from(grid, &text);
	json_array_foreach (json_object_get(process, "gaps"), index, value)
		buf_printf(&text, "%s%s", index ? " " : "", json_string_value(value));
	grid_cell_from(grid, &text);
	grid_cell(grid, human_bytes(number_at(process, "live_bytes")).text);
	grid_cell(grid, human_error_at(process, "live_bytes").text);
	grid_cell(grid, human_bytes(number_at(process, "idle_bytes")).text);
	grid_cell(grid, human_bytes(number_at(process, "inherited_bytes")).text);
	if (number_at(process, "peak_bytes") != UNKNOWN) {
		struct human error = human_error_at(process, "peak_bytes");

		buf_printf(&text, "%s%s%s", human_bytes(number_at(process, "peak_bytes")).text,
			   error.text[0] ? " " : "", error.text);
	}
	grid_cell_from(grid, &text);
	grid_cell(grid, human_bytes(number_at(process, "peak_resident_bytes")).text);
	grid_cell(grid, telling_title(process));
	if (number_at(process, "parent_pid") != UNKNOWN)
		buf_printf(&text, "%" PRId64, number_at(process, "parent_pid"));
	grid_cell_from(grid, &text);
	grid_cell(grid, human_time(text_at(process, "reported")).text);
	grid_cell(grid, sample_bytes ? human_bytes(sample_bytes).text : "all");
	rows_labels_cell(grid, json_object_get(process, "labels"));
	grid_cell(grid, text_at(process, "host"));
	grid_cell(grid, text_at(process, "program"));
	buf_free(&text);
}

static void add_columns(struct grid *grid, const struct listing *listing UNUSED)
{
	grid_column(grid, "PID", COLUMN_RIGHT);
	grid_column(grid, "SERVICE", COLUMN_SHRINKS);
	grid_column(grid, "STATE", COLUMN_LEFT);
	grid_column(grid, "GAPS", COLUMN_SHRINKS | COLUMN_IF_FILLED);
	grid_column(grid, "LIVE", COLUMN_RIGHT);
	grid_column(grid, "ERROR", COLUMN_RIGHT | COLUMN_IF_FILLED);
	grid_column(grid, "IDLE", COLUMN_RIGHT | COLUMN_IF_FILLED);
	grid_column(grid, "INHERITED", COLUMN_RIGHT | COLUMN_IF_FILLED | COLUMN_OPTIONAL);
	grid_column(grid, "PEAK", COLUMN_RIGHT | COLUMN_IF_FILLED);
	grid_column(grid, "PEAK RSS", COLUMN_RIGHT | COLUMN_OPTIONAL | COLUMN_IF_FILLED);
	grid_column(grid, "TITLE",
		    COLUMN_SHRINKS | COLUMN_KEEPS_END | COLUMN_OPTIONAL | COLUMN_IF_FILLED);
	grid_column(grid, "PARENT", COLUMN_RIGHT | COLUMN_OPTIONAL | COLUMN_IF_FILLED);
	grid_column(grid, "LAST REPORT", COLUMN_OPTIONAL);
	grid_column(grid, "SAMPLE", COLUMN_RIGHT | COLUMN_OPTIONAL);
	grid_column(grid, "LABELS", COLUMN_SHRINKS | COLUMN_OPTIONAL | COLUMN_IF_FILLED);
	grid_column(grid, "HOST", COLUMN_SHRINKS | COLUMN_OPTIONAL);
	grid_column(grid, "PROGRAM", COLUMN_SHRINKS | COLUMN_KEEPS_END | COLUMN_OPTIONAL);
}

COMMAND(processes) = {
	.name = "processes",
	.topic = TOPIC_ASK,
	.summary = "list the profiled processes and how they ended",
	.description =
		"Lists profiled processes, the running ones first. LIVE is what each held at its\n"
		"last report, and PEAK the most that its heap held in the range. PEAK RSS is\n"
		"of its whole life, and TITLE is what it calls itself, without its arguments.\n"
		"A process is running, disconnected, exited, detached, replaced (by exec), or\n"
		"lost, which means that it ended without a last report, as in a crash or a kill.",
	.example = "memprofctl processes --service api --since 1d",
	.takes = PROCESSES_TAKES,
	.options = report_options,
	.run = run_report,
	.add_columns = add_columns,
	.add_row = add_row,
};

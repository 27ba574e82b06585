#include <math.h>
#include <stdlib.h>

#include "client/ctl/commands/command.h"
#include "client/ctl/print/human.h"

#define BAR_WIDTH 32
#define TITLE_WIDTH 11

/* Where there are more points than columns, each character shows the greatest of several. */
static void print_sparkline(json_t *rows, const struct metric *metric)
{
	size_t count = json_array_size(rows),
	       room = MAX(terminal_width(), TITLE_WIDTH + 1) - TITLE_WIDTH;
	size_t merged = (count - 1) / room + 1, width = (count - 1) / merged + 1;
	double *values = calloc(width, sizeof *values);
	struct buf line = {0};

	if (!values)
		return;
	for (size_t i = 0; i < count; i++)
		values[i / merged] = fmax(i % merged ? values[i / merged] : NAN,
					  real_at(json_array_get(rows, i), "value"));
	human_put_sparkline(&line, values, width, 0);
	printf("%-*s%s\n", TITLE_WIDTH,
	       metric->kind == METRIC_LEVEL  ? "Level"
	       : metric->kind == METRIC_PEAK ? "Highest"
					     : "Per step",
	       buf_text(&line));
	buf_free(&line);
	free(values);
}

static void print_points(json_t *rows, const struct metric *metric, int64_t most, bool with_ms)
{
	struct grid grid = {0};
	struct buf text = {0};
	size_t index;
	json_t *row;

	grid_column(&grid, "FROM", COLUMN_LEFT);
	grid_column(&grid, metric->column, COLUMN_RIGHT);
	grid_column(&grid, "ERROR", COLUMN_RIGHT | COLUMN_IF_FILLED);
	grid_column(&grid, "", COLUMN_OPTIONAL);
	json_array_foreach (rows, index, row) {
		const char *time = text_at(row, "time"),
			   *fraction = time ? strchr(time, '.') : NULL;
		int64_t value = number_at(row, "value");

		buf_printf(&text, "%s%.4s", human_time(time).text,
			   fraction  ? fraction
			   : with_ms ? ".000"
				     : "");
		grid_cell_from(&grid, &text);
		grid_cell(&grid, human_metric(metric, value).text);
		grid_cell(&grid, human_error(number_at(row, "standard_error"), value).text);
		human_put_bar(&text, (double)value / (double)MAX(most, 1), BAR_WIDTH);
		grid_cell_from(&grid, &text);
	}
	grid_print(&grid);
	buf_free(&text);
}

static void print_timeline(const struct invocation *invocation UNUSED, json_t *answer)
{
	int64_t step_ms = number_at(answer, "step"), most = UNKNOWN;
	json_t *rows = json_object_get(answer, "rows"), *row;
	const struct metric *metric = rows_metric(answer);
	size_t index;

	json_array_foreach (rows, index, row)
		most = MAX(most, number_at(row, "value"));
	if (text_at(answer, "context"))
		print_line("%-10s %s", "Context", text_at(answer, "context"));
	rows_print_summary(answer);
	if (most == UNKNOWN) {
		printf("These profiles have no %s to show over time.\n", metric->name);
		return;
	}
	printf("%-10s %s\n", "Step", human_duration(step_ms).text);
	print_sparkline(rows, metric);
	putchar('\n');
	print_points(rows, metric, most, step_ms % SECOND_MS);
}

COMMAND(timeline) = {
	.name = "timeline",
	.topic = TOPIC_ASK,
	.operands = "[CONTEXT]",
	.summary = "show a metric over time",
	.description =
		"Shows a metric over time, for everything that matches or for one context. Live figures "
		"are those at the end of each step, and a peak is the highest in it. Accesses and lifetimes are those of the blocks "
		"freed in it.",
	.example = "memprofctl timeline --service api --by live-bytes --since 6h",
	.takes = TIMELINE_TAKES,
	.options = report_options,
	.run = run_report,
	.print = print_timeline,
};

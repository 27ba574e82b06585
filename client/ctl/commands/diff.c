#include <math.h>

#include "client/ctl/commands/command.h"
#include "client/ctl/print/human.h"

/* Of the rows in the table, which has only those that changed. */
static size_t changed_rows;
static bool has_doubts;

static void put_ratio(struct buf *out, json_t *diff)
{
	double base = real_at(diff, "base"), value = real_at(diff, "value");

	if (isnan(value - base) || value == base)
		return;
	if (base == 0 || value == 0)
		buf_put_text(out, base == 0 ? "new" : "gone");
	else if (value >= 10 * base)
		buf_printf(out, "×%.0f", value / base);
	else
		buf_printf(out, "%+.*f%%", fabs(value / base - 1) < 0.0995 ? 1 : 0,
			   (value / base - 1) * 100);
}

static bool is_within_error(json_t *diff)
{
	return json_is_true(json_object_get(diff, "within_error"));
}

static void add_row(struct grid *grid, json_t *row, const struct listing *listing)
{
	json_t *diff = json_object_get(row, "diff");
	const struct metric *metric = rows_metric(listing->answer);
	double error = real_at(diff, "standard_error"), change = real_at(diff, "change");
	struct buf text = {0};

	if (isnan(change) || change == 0)
		return;
	changed_rows++;
	has_doubts |= is_within_error(diff);
	buf_printf(&text, "%s%s", is_within_error(diff) ? "~ " : "",
		   human_amount(metric, change, true).text);
	grid_cell_from(grid, &text);
	put_ratio(&text, diff);
	grid_cell_from(grid, &text);
	if (error > 0)
		buf_printf(&text, "±%s", human_amount(metric, error, false).text);
	grid_cell_from(grid, &text);
	grid_cell(grid, human_amount(metric, real_at(diff, "base"), false).text);
	grid_cell(grid, human_amount(metric, real_at(diff, "value"), false).text);
	rows_id_cell(grid, row);
	rows_site_cell(grid, row);
	buf_free(&text);
}

static void print_side(const char *title, json_t *summary, struct human amount)
{
	printf("%-10s %s, %s\n", title, amount.text, human_range(summary).text);
}

static void print_totals(json_t *answer, const struct metric *metric)
{
	json_t *diff = json_object_get(answer, "diff");
	const char *per = text_at(answer, "per");
	struct buf ratio = {0};

	printf("%-10s %s%s%s\n", "Metric", metric->name, per ? " per " : "", per ? per : "");
	print_side("Base", json_object_get(answer, "base"),
		   human_amount(metric, real_at(diff, "base"), false));
	print_side("Target", answer, human_amount(metric, real_at(diff, "value"), false));
	put_ratio(&ratio, diff);
	printf("%-10s %s%s%s%s\n\n", "Change",
	       human_amount(metric, real_at(diff, "change"), true).text, ratio.size ? ", " : "",
	       buf_text(&ratio), is_within_error(diff) ? ", within the sampling error" : "");
	buf_free(&ratio);
}

static void add_columns(struct grid *grid, const struct listing *listing)
{
	grid_column(grid, "CHANGE", COLUMN_RIGHT);
	grid_column(grid, "BY", COLUMN_RIGHT);
	grid_column(grid, "ERROR", COLUMN_RIGHT | COLUMN_IF_FILLED | COLUMN_OPTIONAL);
	grid_column(grid, "BASE", COLUMN_RIGHT | COLUMN_OPTIONAL);
	grid_column(grid, "TARGET", COLUMN_RIGHT | COLUMN_OPTIONAL);
	rows_site_columns(grid, listing->request);
}

static void print_diff(struct listing *listing)
{
	print_totals(listing->answer, rows_metric(listing->answer));
	if (json_is_true(json_object_get(listing->answer, "all_ended")))
		puts("Neither side has a running process, so there is nothing live to compare.");
	else if (!changed_rows &&
		 fabs(real_at(json_object_get(listing->answer, "diff"), "change")) > 0)
		puts("The stacks of that change are not known.");
	else if (!changed_rows)
		puts(isnan(real_at(json_object_get(listing->answer, "diff"), "change"))
			     ? "One side has no figures for this metric."
			     : "Nothing changed.");
	else if (changed_rows == listing->count)
		rows_print(listing);
	else
		grid_print(&listing->grid);
	if (has_doubts)
		puts("~ marks a change within the sampling error.");
}

COMMAND(diff) = {
	.name = "diff",
	.topic = TOPIC_ASK,
	.summary = "compare builds, label values, hosts, time ranges or files",
	.description =
		"Compares what the filter matches, the target, with a base: the same filter, "
		"changed by the --base options. If one side includes the other, the smaller is "
		"subtracted from it. Stacks are matched by function name, so builds can differ. "
		"Changes within two standard errors are marked and listed last. With --fail-above, it exits with 3 if the total has risen by more than that, and with 1 if there is too little data to tell.",
	.example = "memprofctl diff --service api --label version=1.5 --base-label version=1.4",
	.takes = DIFF_TAKES,
	.options = report_options,
	.run = run_report,
	.add_columns = add_columns,
	.add_row = add_row,
	.print_listing = print_diff,
};

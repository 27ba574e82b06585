#include "client/ctl/commands/command.h"
#include "client/ctl/print/human.h"

static void add_columns(struct grid *grid, const struct listing *listing)
{
	const struct metric *ranking = rows_metric(listing->answer);

	grid_column(grid, ranking->column, COLUMN_RIGHT);
	grid_column(grid, "ERROR", COLUMN_RIGHT | COLUMN_IF_FILLED);
	grid_column(grid, "SHARE", COLUMN_RIGHT | COLUMN_IF_FILLED | COLUMN_OPTIONAL);
	METRIC_FOREACH (metric)
		if (metric != ranking)
			grid_column(grid, metric->column,
				    COLUMN_RIGHT | COLUMN_IF_FILLED | COLUMN_OPTIONAL);
	grid_column(grid, "INHERITED", COLUMN_RIGHT | COLUMN_IF_FILLED);
	grid_column(grid, "CLASS", COLUMN_IF_FILLED | COLUMN_OPTIONAL);
	rows_site_columns(grid, listing->request);
}

static void add_row(struct grid *grid, json_t *row, const struct listing *listing)
{
	json_t *total = json_object_get(listing->answer, "total");
	const struct metric *ranking = rows_metric(listing->answer);
	const char *key = ranking->key;
	int64_t value = number_at(row, key);

	grid_cell(grid, human_metric(ranking, value).text);
	grid_cell(grid, human_error_at(row, key).text);
	grid_cell(grid, human_percent(value, number_at(total, key)).text);
	METRIC_FOREACH (metric)
		if (metric != ranking)
			grid_cell(grid, human_metric(metric, number_at(row, metric->key)).text);
	grid_cell(grid, number_at(row, "inherited_bytes") > 0
				? human_bytes(number_at(row, "inherited_bytes")).text
				: "");
	grid_cell(grid, text_at(row, "class"));
	rows_id_cell(grid, row);
	rows_site_cell(grid, row);
}

static void print_query(struct listing *listing)
{
	rows_print_summary(listing->answer);
	putchar('\n');
	rows_print(listing);
	if (rows_metric(listing->answer) == &metric_accesses && !listing->grid.columns[0].filled)
		warn("these profiles have no access counts, so the rows are ranked by allocated "
		     "bytes");
}

COMMAND(query) = {
	.name = "query",
	.topic = TOPIC_ASK,
	.summary = "list what allocates or holds the most",
	.description =
		"Lists the call stacks, or groups of them, that allocate or hold the most. ERROR "
		"is the standard error of a sampled figure. LIVE and BLOCKS are what running "
		"processes hold at the end of the range. LIFETIME is the mean. --by peak-bytes "
		"shows the highest moment of any one process, and --by unfreed-bytes what ended "
		"processes held at their end.",
	.example = "memprofctl query --service db --since 1h --by live-bytes --group function",
	.takes = QUERY_TAKES,
	.options = report_options,
	.run = run_report,
	.add_columns = add_columns,
	.add_row = add_row,
	.print_listing = print_query,
};

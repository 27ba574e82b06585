#include "client/ctl/print/human.h"
#include "client/ctl/print/rows.h"

static void add_columns(struct grid *grid, const struct request *request, enum metric ranking)
{
	grid_column(grid, metric_columns[ranking].title, COLUMN_RIGHT);
	grid_column(grid, "ERROR", COLUMN_RIGHT | COLUMN_IF_FILLED);
	grid_column(grid, "SHARE", COLUMN_RIGHT | COLUMN_IF_FILLED | COLUMN_OPTIONAL);
	for (enum metric i = 0; i < COUNT_OF(metric_columns); i++)
		if (i != ranking)
			grid_column(grid, metric_columns[i].title,
				    COLUMN_RIGHT | COLUMN_IF_FILLED | COLUMN_OPTIONAL);
	grid_column(grid, "CLASS", COLUMN_IF_FILLED | COLUMN_OPTIONAL);
	rows_site_columns(grid, request);
}

static void add_row(struct grid *grid, json_t *row, json_t *total, enum metric ranking)
{
	const char *key = metric_columns[ranking].key;
	int64_t value = number_at(row, key);

	grid_cell(grid, human_metric(ranking, value).text);
	grid_cell(grid,
		  human_error(number_at(json_object_get(row, "standard_error"), key), value).text);
	grid_cell(grid, human_percent(value, number_at(total, key)).text);
	for (enum metric i = 0; i < COUNT_OF(metric_columns); i++)
		if (i != ranking)
			grid_cell(grid,
				  human_metric(i, number_at(row, metric_columns[i].key)).text);
	grid_cell(grid, text_at(row, "class"));
	rows_id_cell(grid, row);
	rows_site_cell(grid, row);
}

static void print_query(const struct invocation *invocation, json_t *answer)
{
	json_t *rows = json_object_get(answer, "rows"), *row;
	enum metric ranking = rows_metric(answer);
	struct grid grid = {0};
	size_t index;

	rows_print_summary(answer);
	putchar('\n');
	add_columns(&grid, &invocation->request, ranking);
	json_array_foreach (rows, index, row)
		add_row(&grid, row, json_object_get(answer, "total"), ranking);
	grid_print(&grid);
	rows_print_remainder(answer);
	if (ranking == METRIC_ACCESSES && number_at(json_array_get(rows, 0), "accesses") == UNKNOWN)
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
		"processes hold at the end of the range. LIFETIME is the mean.",
	.example = "memprofctl query --service db --since 1h --by live-bytes --group function",
	.takes = QUERY_TAKES,
	.options = report_options,
	.run = run_report,
	.print = print_query,
};

#include <ctype.h>

#include "client/ctl/human.h"
#include "client/ctl/rows.h"

struct metric_column {
	const char *title, *key;
	struct human (*format)(int64_t value);
};

/* In the order of enum metric. */
static const struct metric_column metric_columns[] = {
	{"ALLOCATED", "alloc_bytes", human_bytes}, {"ALLOCS", "allocs", human_quantity},
	{"LIVE", "live_bytes", human_bytes},	   {"BLOCKS", "live_objects", human_quantity},
	{"ACCESSES", "accesses", human_quantity},  {"LIFETIME", "lifetime", human_duration},
};

static size_t ranking_metric(json_t *answer)
{
	const char *by = text_at(answer, "by");

	for (size_t i = 0; by && metric_names[i]; i++)
		if (strcmp(metric_names[i], by) == 0)
			return i;
	return METRIC_ALLOC_BYTES;
}

static void add_columns(struct grid *grid, const struct request *request, size_t ranking)
{
	char title[64];

	snprintf(title, sizeof title, "%s",
		 request->group == GROUP_STACK ? "site < callers"
		 : request->group_label	       ? request->group_label
					       : group_names[request->group]);
	for (char *letter = title; *letter; letter++)
		*letter = (char)toupper((unsigned char)*letter);
	grid_column(grid, metric_columns[ranking].title, COLUMN_RIGHT);
	grid_column(grid, "ERROR", COLUMN_RIGHT | COLUMN_IF_FILLED);
	grid_column(grid, "SHARE", COLUMN_RIGHT | COLUMN_IF_FILLED | COLUMN_OPTIONAL);
	for (size_t i = 0; i < COUNT_OF(metric_columns); i++)
		if (i != ranking)
			grid_column(grid, metric_columns[i].title,
				    COLUMN_RIGHT | COLUMN_IF_FILLED | COLUMN_OPTIONAL);
	grid_column(grid, "CLASS", COLUMN_IF_FILLED | COLUMN_OPTIONAL);
	grid_column(grid, "CONTEXT", COLUMN_IF_FILLED);
	grid_column(grid, title,
		    COLUMN_SHRINKS | (request->group == GROUP_LINE ? COLUMN_KEEPS_END : 0));
}

static void add_row(struct grid *grid, json_t *row, json_t *total, size_t ranking)
{
	const char *key = metric_columns[ranking].key;
	int64_t value = number_at(row, key);

	grid_cell(grid, metric_columns[ranking].format(value).text);
	grid_cell(grid,
		  human_error(number_at(json_object_get(row, "standard_error"), key), value).text);
	grid_cell(grid, human_percent(value, number_at(total, key)).text);
	for (size_t i = 0; i < COUNT_OF(metric_columns); i++)
		if (i != ranking)
			grid_cell(grid, metric_columns[i]
						.format(number_at(row, metric_columns[i].key))
						.text);
	grid_cell(grid, text_at(row, "class"));
	rows_id_cell(grid, row);
	rows_site_cell(grid, row);
}

static void print_query(const struct invocation *invocation, json_t *answer)
{
	json_t *rows = json_object_get(answer, "rows"), *row;
	size_t ranking = ranking_metric(answer), index;
	struct grid grid = {0};

	if (!json_array_size(rows)) {
		print_nothing_found(invocation, "allocations");
		puts("A program that allocates little may have no samples; 'run --sample all' "
		     "records everything.");
		return;
	}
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
	.description = "Lists the call stacks, or groups of them, that allocate or hold the most.\n"
		       "ERROR is the standard error of a sampled figure. LIVE and BLOCKS are what "
		       "running\n"
		       "processes hold at the end of the range. LIFETIME is the mean.",
	.example = "memprofctl query --service db --since 1h --by live-bytes --group function",
	.takes = QUERY_TAKES,
	.options = report_options,
	.run = run_report,
	.print = print_query,
};

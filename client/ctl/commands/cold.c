#include <inttypes.h>

#include "client/ctl/commands/command.h"
#include "client/ctl/print/human.h"

/* "cold on 2 of 3; not: web-3" */
static void put_disagreement(struct buf *out, json_t *row)
{
	json_t *hosts = json_object_get(row, "hosts"),
	       *dissent = json_object_get(row, "disagreeing_hosts"), *each;
	int64_t cold = number_at(hosts, "cold");
	int64_t others = number_at(hosts, "notcold") + number_at(hosts, "hot");
	bool is_cold = strcmp(text_at(row, "class"), "cold") == 0;
	size_t index;

	if (!json_array_size(dissent))
		return;
	buf_printf(out, "cold on %" PRId64 " of %" PRId64 ", %s", cold, cold + others,
		   is_cold ? "not" : "only");
	json_array_foreach (dissent, index, each)
		buf_printf(out, "%s %s", index ? "," : "", text_at(each, "host"));
	if ((int64_t)json_array_size(dissent) < (is_cold ? others : cold))
		buf_put_text(out, ", …");
}

static bool is_from_idle(const struct listing *listing)
{
	return text_at(listing->answer, "source") &&
	       strcmp(text_at(listing->answer, "source"), "idle") == 0;
}

static void add_idle_row(struct grid *grid, json_t *row)
{
	struct buf text = {0};

	grid_cell(grid, human_bytes(number_at(row, "idle_bytes")).text);
	grid_cell(grid, human_error_at(row, "idle_bytes").text);
	grid_cell(grid, human_bytes(number_at(row, "live_bytes")).text);
	buf_printf(&text, "%.0f%%", 100 * real_at(row, "idle_share"));
	grid_cell_from(grid, &text);
	grid_cell(grid, number_at(row, "idle_unknown_bytes") > 0
				? human_bytes(number_at(row, "idle_unknown_bytes")).text
				: "");
	rows_id_cell(grid, row);
	rows_site_cell(grid, row);
	buf_free(&text);
}

static void add_idle_columns(struct grid *grid)
{
	grid_column(grid, "IDLE", COLUMN_RIGHT);
	grid_column(grid, "ERROR", COLUMN_RIGHT | COLUMN_IF_FILLED);
	grid_column(grid, "LIVE", COLUMN_RIGHT);
	grid_column(grid, "OF LIVE", COLUMN_RIGHT);
	grid_column(grid, "UNKNOWN", COLUMN_RIGHT | COLUMN_IF_FILLED);
}

static void add_row(struct grid *grid, json_t *row, const struct listing *listing)
{
	struct buf text = {0};

	if (is_from_idle(listing)) {
		add_idle_row(grid, row);
		return;
	}
	grid_cell(grid, human_bytes(number_at(row, "cold_bytes")).text);
	grid_cell(grid, human_bytes(number_at(row, "live_bytes")).text);
	grid_cell(grid, human_duration(number_at(row, "lifetime")).text);
	buf_printf(&text, "%.2g", real_at(row, "density"));
	grid_cell_from(grid, &text);
	put_disagreement(&text, row);
	grid_cell_from(grid, &text);
	rows_id_cell(grid, row);
	rows_site_cell(grid, row);
	buf_free(&text);
}

static void add_columns(struct grid *grid, const struct listing *listing)
{
	if (is_from_idle(listing)) {
		add_idle_columns(grid);
		rows_site_columns(grid, listing->request);
		return;
	}
	grid_column(grid, "COLD", COLUMN_RIGHT);
	grid_column(grid, "LIVE", COLUMN_RIGHT | COLUMN_IF_FILLED | COLUMN_OPTIONAL);
	grid_column(grid, "LIFETIME", COLUMN_RIGHT | COLUMN_OPTIONAL);
	grid_column(grid, "DENSITY", COLUMN_RIGHT | COLUMN_OPTIONAL);
	grid_column(grid, "HOSTS DISAGREE", COLUMN_IF_FILLED | COLUMN_SHRINKS);
	rows_site_columns(grid, listing->request);
}

static void print_cold(struct listing *listing)
{
	json_t *cold = json_object_get(listing->answer, "cold");
	json_t *largest = json_object_get(listing->answer, "largest");
	int64_t blocks = number_at(cold, "blocks");

	rows_print_summary(listing->answer);
	if (!is_from_idle(listing))
		printf("%-10s %s in %s block%s\n", "Cold",
		       human_bytes(number_at(cold, "bytes")).text, human_quantity(blocks).text,
		       blocks == 1 ? "" : "s");
	printf("%-10s %s\n\n", "Source",
	       is_from_idle(listing) ? "idle time, from the kernel" : "access counts");
	rows_print(listing);
	if (json_object_get(largest, "idle_share"))
		printf("\nThe first stack holds %s, of which %.0f%% has not been touched for %s.\n",
		       human_bytes(number_at(largest, "live_bytes")).text,
		       100 * real_at(largest, "idle_share"), rows_idle_time(listing->answer));
}

COMMAND(cold) = {
	.name = "cold",
	.topic = TOPIC_ASK,
	.summary = "list memory that lives long and is hardly touched",
	.description =
		"Lists the contexts that clang would call cold, the largest first, and those that "
		"are cold on some hosts only, with the bytes allocated on those. DENSITY is in "
		"accesses per byte per second. That needs access counts. For profiles of 'run --idle', it lists instead what has not been touched for --idle-for.",
	.example = "memprofctl cold --service api --cold-lifetime 60s",
	.takes = COLD_TAKES,
	.options = report_options,
	.run = run_report,
	.add_columns = add_columns,
	.add_row = add_row,
	.print_listing = print_cold,
};

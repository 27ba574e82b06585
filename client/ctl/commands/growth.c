#include <inttypes.h>
#include <math.h>

#include "client/ctl/commands/command.h"
#include "client/ctl/print/human.h"

#define TREND_WIDTH ((size_t)12)

static void put_rate(struct buf *out, double bytes_per_second)
{
	buf_printf(out, "%s/h",
		   human_amount(&metric_live_bytes, bytes_per_second * 3600, true).text);
}

static void put_trend(struct buf *out, json_t *levels)
{
	size_t count = json_array_size(levels), width = MIN(count, TREND_WIDTH);
	double values[TREND_WIDTH], least = INFINITY;

	for (size_t i = 0; i < width; i++) {
		values[i] = json_number_value(
			json_array_get(levels, i * (count - 1) / MAX(width - 1, 1)));
		least = fmin(least, values[i]);
	}
	human_put_sparkline(out, values, width, least);
}

/* The cells from REACHED to SERVICE, for one of `count` processes. */
static void add_process_cells(struct grid *grid, json_t *process, int64_t count)
{
	struct buf text = {0};

	grid_cell(grid, human_bytes(number_at(process, "last_bytes")).text);
	put_trend(&text, json_object_get(process, "levels"));
	grid_cell_from(grid, &text);
	if (number_at(process, "pid") != UNKNOWN)
		buf_printf(&text, "%" PRId64, number_at(process, "pid"));
	if (count > 1)
		buf_printf(&text, " +%" PRId64, count - 1);
	grid_cell_from(grid, &text);
	grid_cell(grid, text_at(process, "service"));
	buf_free(&text);
}

/* Only mappings are marked, so the column is left out where all rows are of the heap. */
static void add_kind_cell(struct grid *grid, json_t *row)
{
	const char *kind = text_at(row, "kind");

	grid_cell(grid, kind && strcmp(kind, memory_kind_names[MEMORY_HEAP]) != 0 ? kind : "");
}

static void add_row(struct grid *grid, json_t *row, const struct listing *listing UNUSED)
{
	json_t *growth = json_object_get(row, "growth"),
	       *steepest = json_object_get(growth, "steepest");
	double rate = real_at(growth, "bytes_per_second"),
	       error = real_at(growth, "standard_error");
	struct buf text = {0};

	put_rate(&text, rate);
	grid_cell_from(grid, &text);
	grid_cell(grid, human_error(llround(fmin(error / rate, 100) * 1e6), 1000000).text);
	add_process_cells(grid, steepest, number_at(growth, "processes"));
	add_kind_cell(grid, row);
	rows_id_cell(grid, row);
	rows_site_cell(grid, row);
	buf_free(&text);
}

static void add_process_columns(struct grid *grid)
{
	grid_column(grid, "REACHED", COLUMN_RIGHT);
	grid_column(grid, "TREND", COLUMN_OPTIONAL);
	grid_column(grid, "PID", COLUMN_OPTIONAL | COLUMN_IF_FILLED);
	grid_column(grid, "SERVICE", COLUMN_OPTIONAL);
}

static void add_common_columns(struct grid *grid, const struct listing *listing)
{
	grid_column(grid, "ERROR", COLUMN_RIGHT | COLUMN_IF_FILLED);
	add_process_columns(grid);
	grid_column(grid, "KIND", COLUMN_IF_FILLED);
	rows_site_columns(grid, listing->request);
}

static void add_columns(struct grid *grid, const struct listing *listing)
{
	grid_column(grid, "RATE", COLUMN_RIGHT);
	add_common_columns(grid, listing);
}

static void print_plateaus(const struct listing *listing)
{
	json_t *plateaus = json_object_get(listing->answer, "levelled_off"), *each;
	int64_t more = number_at(listing->answer, "levelled_off_count") -
		       (int64_t)json_array_size(plateaus);
	struct grid grid = {0};
	size_t index;

	if (!json_array_size(plateaus))
		return;
	puts("\nRose, and has levelled off");
	grid_column(&grid, "ROSE BY", COLUMN_RIGHT);
	add_common_columns(&grid, listing);
	json_array_foreach (plateaus, index, each) {
		int64_t risen = number_at(each, "risen_bytes");

		grid_cell(&grid, human_bytes(risen).text);
		grid_cell(&grid, human_error(number_at(each, "standard_error"), risen).text);
		add_process_cells(&grid, each, number_at(each, "processes"));
		add_kind_cell(&grid, each);
		rows_id_cell(&grid, each);
		rows_site_cell(&grid, each);
	}
	grid_print(&grid);
	if (more > 0)
		printf("… and %s more\n", human_count(more).text);
}

static void print_resident(const struct listing *listing)
{
	json_t *rising = json_object_get(listing->answer, "resident_rising"), *each;
	int64_t more = number_at(listing->answer, "resident_rising_count") -
		       (int64_t)json_array_size(rising);
	struct grid grid = {0};
	struct buf text = {0};
	size_t index;

	if (!json_array_size(rising))
		return;
	puts("\nRSS rises, and no stack explains it");
	grid_column(&grid, "RATE", COLUMN_RIGHT);
	add_process_columns(&grid);
	grid_column(&grid, "MOSTLY", COLUMN_IF_FILLED);
	json_array_foreach (rising, index, each) {
		put_rate(&text, real_at(each, "bytes_per_second"));
		grid_cell_from(&grid, &text);
		add_process_cells(&grid, each, 1);
		grid_cell(&grid, text_at(each, "part") ? text_at(each, "part") : "");
	}
	grid_print(&grid);
	buf_free(&text);
	if (more > 0)
		printf("… and %s more\n", human_count(more).text);
	puts("hint: 'memprofctl stats --pid PID' splits a process's RSS into its parts");
}

static void print_growth(struct listing *listing)
{
	json_t *processes = json_object_get(listing->answer, "processes");
	int64_t examined = number_at(processes, "examined"),
		too_short = number_at(processes, "too_short");

	rows_print_summary(listing->answer);
	printf("%-10s %s examined", "Processes", human_count(examined).text);
	if (too_short > 0)
		printf(", %s with too little history", human_count(too_short).text);
	puts("\n");
	if (!examined)
		printf("A trend needs over %s of a process's reports; imports have none.\n"
		       "hint: wait, widen the range, or start memprofd with a shorter --window\n",
		       human_duration(number_at(processes, "least_time")).text);
	else if (!listing->count)
		puts("No context's live bytes keep rising.");
	else
		rows_print(listing);
	print_resident(listing);
	print_plateaus(listing);
}

COMMAND(growth) = {
	.name = "growth",
	.topic = TOPIC_ASK,
	.summary = "find leaks: contexts whose live bytes keep rising",
	.description =
		"Lists the contexts whose live bytes keep rising, the fastest first. Each process "
		"is examined separately, over the later half of its time in the range, so "
		"restarts, churn and full caches do not hide a leak. RATE is the mean over the "
		"processes in which it rises. REACHED, TREND and PID describe the steepest one. "
		"Contexts that rose and have levelled off are listed apart. Without --kind, it lists both heap blocks and mappings, "
		"and the processes whose RSS rises although their stacks do not. With --fail-above, it exits with 3 if the rising contexts of one process together pass that rate, and with 1 if there is too little data to tell.",
	.example = "memprofctl growth --service api --since 6h",
	.takes = GROWTH_TAKES,
	.options = report_options,
	.run = run_report,
	.add_columns = add_columns,
	.add_row = add_row,
	.print_listing = print_growth,
};

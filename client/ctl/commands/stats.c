#include <inttypes.h>

#include "client/ctl/commands/command.h"
#include "client/ctl/print/human.h"

#define BAR_WIDTH 40

static struct human bytes_at(json_t *object, const char *key)
{
	return human_bytes(number_at(object, key));
}

static struct human count_at(json_t *object, const char *key)
{
	return human_count(number_at(object, key));
}

/* The gap is negative if live blocks have pages that were never touched. */
static struct human human_gap(json_t *figures)
{
	json_t *gap = json_object_get(figures, "gap_bytes");
	int64_t bytes = json_integer_value(gap);
	struct human signed_bytes;

	if (!json_is_integer(gap))
		return human_bytes(UNKNOWN);
	snprintf(signed_bytes.text, sizeof signed_bytes.text, "%s%.40s", bytes < 0 ? "-" : "",
		 human_bytes(bytes < 0 ? -bytes : bytes).text);
	return signed_bytes;
}

/* With several services the table has a row for each of them, and otherwise for each process. */
static bool is_by_service(const struct listing *listing)
{
	return json_array_size(json_object_get(listing->answer, "services")) > 1;
}

static void add_columns(struct grid *grid, const struct listing *listing)
{
	grid_column(grid, "SERVICE", COLUMN_SHRINKS);
	grid_column(grid, is_by_service(listing) ? "PROCESSES" : "PID", COLUMN_RIGHT);
	grid_column(grid, "RUNNING", COLUMN_RIGHT | COLUMN_OPTIONAL);
	grid_column(grid, "MALLOCS", COLUMN_RIGHT);
	grid_column(grid, "MALLOCED", COLUMN_RIGHT | COLUMN_OPTIONAL);
	grid_column(grid, "TRACKED", COLUMN_RIGHT);
	grid_column(grid, is_by_service(listing) ? "RESIDENT" : "RSS", COLUMN_RIGHT);
	grid_column(grid, "GAP", COLUMN_RIGHT);
	grid_column(grid, "ERROR", COLUMN_RIGHT | COLUMN_IF_FILLED);
	grid_column(grid, "TITLE", COLUMN_SHRINKS | COLUMN_OPTIONAL | COLUMN_IF_FILLED);
}

static void add_cells(struct grid *grid, json_t *row, bool by_service)
{
	int64_t number = number_at(row, by_service ? "processes" : "pid");
	int64_t error = number_at(json_object_get(row, "standard_error"), "gap_bytes");
	const char *title = text_at(row, "title");
	char text[64] = "";

	grid_cell(grid, text_at(row, "service"));
	if (number != UNKNOWN)
		snprintf(text, sizeof text, "%" PRId64, number);
	grid_cell(grid, text);
	if (by_service)
		grid_cell(grid, count_at(row, "running_processes").text);
	else
		grid_cell(grid, json_is_true(json_object_get(row, "running")) ? "yes" : "no");
	grid_cell(grid, human_quantity(number_at(row, "mallocs")).text);
	grid_cell(grid, bytes_at(row, "malloced").text);
	grid_cell(grid, bytes_at(row, "live_bytes").text);
	grid_cell(grid, bytes_at(row, "resident_bytes").text);
	grid_cell(grid, human_gap(row).text);
	snprintf(text, sizeof text, "±%s", human_bytes(error).text);
	grid_cell(grid, error > 0 ? text : "");
	/* A mere name says no more than the service does. */
	grid_cell(grid, title && strchr(title, ' ') ? title : "");
}

static void add_row(struct grid *grid, json_t *row, const struct listing *listing)
{
	if (!is_by_service(listing))
		add_cells(grid, row, false);
}

/* An estimate gets its standard error in bytes, since the part may be smaller than that. */
static void print_part(const char *name, struct human bytes, int64_t error, const char *remark)
{
	printf("  %-18s %10s", name, bytes.text);
	if (error > 0)
		printf("  ±%s", human_bytes(error).text);
	printf("%s%s\n", remark[0] ? "  " : "", remark);
}

/* An excess of under twice the error may be sampling noise, so it gets no explanation. */
static const char *excess_remark(int64_t excess, int64_t error)
{
	return excess <= 2 * error ? "within the sampling error" : "untouched, or in swap";
}

static void print_parts(json_t *total, int64_t error)
{
	json_t *parts = json_object_get(total, "resident");
	int64_t excess = number_at(total, "live_bytes") - number_at(parts, "heap_bytes");

	print_part("  tracked heap", bytes_at(parts, "heap_bytes"), error, "");
	print_part("  other anonymous", bytes_at(parts, "other_anonymous_bytes"), error,
		   "free heap, stacks, own mappings");
	if (number_at(parts, "mapped_bytes") > 0)
		printf("%33sthe program has mapped %s itself\n", "",
		       bytes_at(parts, "mapped_bytes").text);
	print_part("  files", bytes_at(parts, "file_bytes"), 0, "code and mapped files");
	print_part("  shared memory", bytes_at(parts, "shared_bytes"), 0, "");
	print_part("swap", bytes_at(parts, "swap_bytes"), 0, "");
	if (excess > 0)
		print_part("heap not resident", human_bytes(excess), error,
			   excess_remark(excess, error));
}

static void print_memory(json_t *total)
{
	int64_t error = MAX(number_at(json_object_get(total, "standard_error"), "live_bytes"), 0);
	int64_t gap = json_integer_value(json_object_get(total, "gap_bytes"));
	json_t *parts = json_object_get(total, "resident");
	const char *basis = text_at(parts, "basis");

	printf("\nMemory of %s\n", number_at(total, "running_processes")
					   ? "the running processes"
					   : "the last process to end, at its last report");
	print_part("resident", bytes_at(total, "resident_bytes"), 0,
		   basis && strcmp(basis, "pss") == 0 ? "PSS: pages that they share count once"
						      : "");
	if (number_at(parts, "heap_bytes") != UNKNOWN) {
		print_parts(total, error);
		return;
	}
	print_part("tracked", bytes_at(total, "live_bytes"), error, "");
	print_part("gap", human_gap(total), error,
		   gap < 0 ? excess_remark(-gap, error) : "free heap, code, stacks and mappings");
}

static void print_counters(json_t *total)
{
	static const char *const lines[][3] = {
		{"mallocs", "mallocs", "malloced"},
		{"  overhead", "", "malloced_overhead"},
		{"  above 128 KiB", "malloc_large", ""},
		{"reallocs", "reallocs", "realloced"},
		{"frees", "frees", "freed"},
		{"real frees", "real_frees", "really_freed"},
		{"mmaps", "mmaps", "mmaped"},
		{"munmaps", "munmaps", "munmaped"},
	};

	printf("\n%-18s %12s %12s\n", "Since the start", "CALLS", "BYTES");
	for (size_t i = 0; i < COUNT_OF(lines); i++) {
		printf("  %-16s %12s", lines[i][0],
		       lines[i][1][0] ? count_at(total, lines[i][1]).text : "");
		if (lines[i][2][0])
			printf(" %12s", bytes_at(total, lines[i][2]).text);
		printf("\n");
	}
}

static void add_bar(struct grid *grid, const char *sizes, int64_t mallocs, int64_t most,
		    int64_t all)
{
	size_t width = terminal_width();
	struct buf bar = {0};

	grid_cell(grid, sizes);
	grid_cell(grid, human_count(mallocs).text);
	grid_cell(grid, human_percent(mallocs, all).text);
	human_put_bar(&bar, (double)mallocs / (double)most,
		      MIN(BAR_WIDTH, width - MIN(width, BAR_WIDTH)));
	grid_cell_from(grid, &bar);
	buf_free(&bar);
}

static void print_chart(json_t *total)
{
	json_t *classes = json_object_get(total, "size_classes"), *each;
	int64_t large = number_at(total, "malloc_large"), all = number_at(total, "mallocs");
	int64_t most = MAX(large, 1);
	struct grid grid = {0};
	size_t index;

	printf("\n");
	grid_column(&grid, "SIZE UP TO", COLUMN_RIGHT);
	grid_column(&grid, "MALLOCS", COLUMN_RIGHT);
	grid_column(&grid, "SHARE", COLUMN_RIGHT);
	grid_column(&grid, "", COLUMN_OPTIONAL);
	json_array_foreach (classes, index, each)
		most = MAX(most, number_at(each, "mallocs"));
	json_array_foreach (classes, index, each)
		add_bar(&grid, bytes_at(each, "max_size").text, number_at(each, "mallocs"), most,
			all);
	if (large > 0)
		add_bar(&grid, "larger", large, most, all);
	grid_print(&grid);
}

static void print_stats(struct listing *listing)
{
	json_t *total = json_object_get(listing->answer, "total"), *service;
	size_t index;

	if (!json_is_object(total)) {
		printf("These processes have sent no statistics; only the runtime keeps them.\n");
		return;
	}
	if (is_by_service(listing)) {
		json_array_foreach (json_object_get(listing->answer, "services"), index, service)
			add_cells(&listing->grid, service, true);
		grid_print(&listing->grid);
	} else {
		rows_print(listing);
	}
	print_memory(total);
	if (number_at(total, "mallocs") == UNKNOWN) {
		printf("\nThe counters are unknown for a process that samples without --stats.%s\n",
		       number_at(total, "processes") > 1 ? "\nSee one with --service or --pid."
							 : "");
		return;
	}
	print_counters(total);
	if (number_at(total, "mallocs"))
		print_chart(total);
}

COMMAND(stats) = {
	.name = "stats",
	.topic = TOPIC_ASK,
	.summary = "explain RSS, and show allocator statistics and size classes",
	.description =
		"Shows the calls to the allocator since each process started, by service or, for "
		"one service, by process. TRACKED is the live bytes of the profile, and GAP the "
		"rest of the resident memory, which is then split into its parts. Sums over processes "
		"use PSS. What a mode cannot measure is shown as -. A process "
		"that samples keeps the counters only with 'run --stats'.",
	.example = "memprofctl stats --service api",
	.takes = STATS_TAKES,
	.options = report_options,
	.run = run_report,
	.add_columns = add_columns,
	.add_row = add_row,
	.print_listing = print_stats,
};

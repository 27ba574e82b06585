#include <inttypes.h>

#include "client/ctl/commands/source_lines.h"
#include "client/ctl/print/human.h"

#define BUCKET_BYTES 8
#define HISTOGRAM_ROWS 32
#define BAR_WIDTH 40

static void add_spread(struct grid *grid, json_t *mib, const char *title, const char *field,
		       struct human (*format)(int64_t))
{
	static const char *const prefixes[] = {"Min", "Total", "Max"};
	int64_t count = number_at(mib, "AllocCount");

	grid_cell(grid, title);
	for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
		char key[64];
		int64_t value;

		snprintf(key, sizeof key, "%s%s", prefixes[i], field);
		value = number_at(mib, key);
		if (i == 1)
			value = count > 0 && value != UNKNOWN ? value / count : UNKNOWN;
		grid_cell(grid, format(value).text);
	}
}

static void print_blocks(json_t *mib)
{
	int64_t migrated = number_at(mib, "NumMigratedCpu");
	struct grid grid = {0};

	grid_column(&grid, "PER BLOCK", COLUMN_LEFT);
	grid_column(&grid, "LEAST", COLUMN_RIGHT);
	grid_column(&grid, "MEAN", COLUMN_RIGHT);
	grid_column(&grid, "MOST", COLUMN_RIGHT);
	add_spread(&grid, mib, "Size", "Size", human_bytes);
	add_spread(&grid, mib, "Lifetime", "Lifetime", human_duration);
	add_spread(&grid, mib, "Accesses", "AccessCount", human_count);
	grid_print(&grid);
	if (migrated > 0)
		printf("%s of the blocks ended on another CPU than they began on.\n",
		       human_percent(migrated, number_at(mib, "AllocCount")).text);
}

/* Adds up `step` buckets from `first` on. */
static int64_t accesses_at(json_t *buckets, size_t first, size_t step)
{
	int64_t sum = 0;

	for (size_t i = first; i < first + step; i++)
		sum = saturating_add(sum, json_integer_value(json_array_get(buckets, i)));
	return sum;
}

static void print_histogram(json_t *buckets)
{
	size_t count = json_array_size(buckets), step = 1;
	struct grid grid = {0};
	struct buf text = {0};
	int64_t most = 1;

	while (count > step * HISTOGRAM_ROWS)
		step *= 2;
	for (size_t i = 0; i < count; i += step)
		most = MAX(most, accesses_at(buckets, i, step));
	grid_column(&grid, "BYTES", COLUMN_RIGHT);
	grid_column(&grid, "ACCESSES", COLUMN_RIGHT);
	grid_column(&grid, "", COLUMN_OPTIONAL);
	for (size_t i = 0; i < count; i += step) {
		int64_t accesses = accesses_at(buckets, i, step);

		buf_printf(&text, "%zu-%zu", i * BUCKET_BYTES,
			   MIN(i + step, count) * BUCKET_BYTES - 1);
		grid_cell_from(&grid, &text);
		grid_cell(&grid, human_quantity(accesses).text);
		human_put_bar(&text, (double)accesses / (double)most, BAR_WIDTH);
		grid_cell_from(&grid, &text);
	}
	grid_print(&grid);
	buf_free(&text);
}

static void print_stack(json_t *row)
{
	struct grid grid = {0};
	struct buf text = {0};
	json_t *frame;
	size_t index;

	grid_column(&grid, "#", COLUMN_RIGHT);
	grid_function_column(&grid, "FUNCTION");
	grid_column(&grid, "", COLUMN_IF_FILLED | COLUMN_OPTIONAL);
	grid_column(&grid, "SOURCE", COLUMN_SHRINKS | COLUMN_KEEPS_END | COLUMN_IF_FILLED);
	grid_column(&grid, "MODULE", COLUMN_OPTIONAL);
	json_array_foreach (json_object_get(row, "frames"), index, frame) {
		grid_cell(&grid, human_count((int64_t)index).text);
		human_put_function(&text, frame, terminal_width() != SIZE_MAX);
		grid_cell_from(&grid, &text);
		grid_cell(&grid,
			  json_is_true(json_object_get(frame, "inlined")) ? "[inlined]" : "");
		if (text_at(frame, "file"))
			buf_put_text(&text, text_at(frame, "file"));
		if (number_at(frame, "line") != UNKNOWN)
			buf_printf(&text, ":%" PRId64, number_at(frame, "line"));
		grid_cell_from(&grid, &text);
		grid_cell(&grid, text_at(frame, "module"));
	}
	grid_print(&grid);
	buf_free(&text);
	if (json_is_true(json_object_get(row, "cut")))
		puts("The stack was cut short: its outer frames are not known.");
}

static void print_context(const struct invocation *invocation UNUSED, json_t *row)
{
	json_t *mib = json_object_get(row, "mib");

	print_line("%-10s %s", "Context", text_at(row, "id"));
	rows_print_summary(row);
	print_line("%-10s %s", "Samples", human_count(number_at(row, "samples")).text);
	print_line("%-10s %s", "Class",
		   text_at(row, "class") ? text_at(row, "class") : "unknown without access counts");
	if (json_is_object(mib)) {
		putchar('\n');
		print_blocks(mib);
	}
	if (json_array_size(json_object_get(mib, "AccessHistogram"))) {
		putchar('\n');
		print_histogram(json_object_get(mib, "AccessHistogram"));
	}
	putchar('\n');
	if (rows_is_overflow(row))
		puts(OVERFLOW_NAME " has no stack of its own.");
	else
		print_stack(row);
}

static int run_show(struct invocation *invocation)
{
	struct problem problem;
	json_t *answer;
	int status;

	if (!invocation_option(invocation, "source") &&
	    !invocation_option(invocation, "source-dir"))
		return run_report(invocation);
	if (invocation_option(invocation, "csv"))
		return fail_usage(invocation->command, "source lines have no CSV form; use --json");
	if ((status = report_check_usage(invocation)) != EXIT_DONE ||
	    (status = source_lines_prepare(invocation)) != EXIT_DONE)
		return status;
	status = source_lines_ask(buf_text(&invocation->query),
				  invocation_option(invocation, "source-dir"), &answer, &problem);
	if (answer && invocation_option(invocation, "json")) {
		print_json(answer);
	} else if (answer) {
		print_context(invocation, answer);
		if (status == EXIT_DONE) {
			putchar('\n');
			source_lines_print(json_object_get(answer, "source"));
		}
		report_print_remarks(answer, stdout);
	}
	json_decref(answer);
	return status == EXIT_DONE ? status : fail_with(status, &problem);
}

static const struct command_option options[] = {
	{"source", NULL, "add the source lines around the site, with their figures", 0},
	SOURCE_DIR_OPTION,
	JSON_OPTION,
	CSV_OPTION,
	{0},
};

COMMAND(show) = {
	.name = "show",
	.topic = TOPIC_ASK,
	.operands = "CONTEXT",
	.summary = "show one context's stack and statistics",
	.description =
		"Shows one context in full, with its access histogram if it has one. CONTEXT is "
		"its id from 'memprofctl query', or any unique prefix of that id. "
		"--by peak-bytes or unfreed-bytes adds that figure. "
		"--json has every field of its MIB. --source reads the site's file with your "
		"permissions, or fetches it from debuginfod.",
	.example = "memprofctl show 3fa9c2d0 --since 1h",
	.takes = SHOW_TAKES,
	.options = options,
	.run = run_show,
	.print = print_context,
};

#include "client/ctl/commands/source_lines.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "client/ctl/inspect/source_file.h"
#include "client/ctl/link/control.h"
#include "client/ctl/print/human.h"
#include "client/ctl/print/json_stream.h"
#include "proto/base/text.h"

#define LINES_AROUND 7
#define MAX_LINE_BYTES 1000
#define TAB_WIDTH 4
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct excerpt {
	json_t *site; /* the frame */
	const struct metric *metric;
	int64_t first_line;
	int64_t sums[2 * LINES_AROUND + 1]; /* of all stacks, by line; UNKNOWN for none */
};

int source_lines_prepare(const struct invocation *invocation)
{
	const char *directory = invocation_option(invocation, "source-dir");
	struct problem ignored;
	struct stat status;
	json_t *daemon;

	if (directory && (stat(directory, &status) < 0 || !S_ISDIR(status.st_mode)))
		return fail_usage(invocation->command, "--source-dir %s is not a directory",
				  directory);
	if (getenv("DEBUGINFOD_URLS") ||
	    control_ask_json("status", &(struct buf){0}, NULL, &daemon, &ignored) != EXIT_DONE)
		return EXIT_DONE;
	if (text_at(daemon, "debuginfod"))
		setenv("DEBUGINFOD_URLS", text_at(daemon, "debuginfod"), 1);
	json_decref(daemon);
	return EXIT_DONE;
}

static json_t *site_of(json_t *row)
{
	return json_array_get(json_object_get(row, "frames"), (size_t)number_at(row, "site"));
}

static bool have_same(json_t *left, json_t *right, const char *key)
{
	return json_equal(json_object_get(left, key), json_object_get(right, key));
}

/* In another build the same line may hold other code. */
static void add_to_line(void *argument, json_t *answer UNUSED, json_t *row)
{
	struct excerpt *excerpt = argument;
	json_t *site = site_of(row);
	int64_t index = number_at(site, "line") - excerpt->first_line,
		value = number_at(row, excerpt->metric->key);

	if (have_same(site, excerpt->site, "build_id") && have_same(site, excerpt->site, "file") &&
	    index >= 0 && index < (int64_t)COUNT_OF(excerpt->sums) && value != UNKNOWN)
		excerpt->sums[index] = saturating_add(MAX(excerpt->sums[index], 0), value);
}

/* The same question for all contexts, narrowed to the site's file unless it has a focus. */
static void put_query_of_file(struct buf *out, const char *query, json_t *shown)
{
	struct buf glob = {0};
	bool has_focus = false;

	for (size_t size; *query; query += size + (query[size] == '&')) {
		size = strcspn(query, "&");
		has_focus |= strncmp(query, "focus=", strlen("focus=")) == 0;
		if (strncmp(query, "context=", strlen("context=")) != 0 &&
		    strncmp(query, "kind=", strlen("kind=")) != 0)
			buf_printf(out, "%s%.*s", out->size ? "&" : "", (int)size, query);
	}
	buf_put_text(&glob, "file:*");
	for (const char *at = text_basename(text_at(site_of(shown), "file")); *at; at++)
		buf_put_byte(&glob, strchr("*[\\", *at) ? '?' : (uint8_t)*at);
	if (!has_focus)
		control_put_parameter(out, "focus", buf_text(&glob));
	if (text_at(shown, "kind"))
		control_put_parameter(out, "kind", text_at(shown, "kind"));
	control_put_parameter(out, "limit", "0");
	buf_free(&glob);
}

static bool sum_lines(struct excerpt *excerpt, const char *query, json_t *shown,
		      struct problem *problem)
{
	struct json_stream stream = {add_to_line, .argument = excerpt};
	struct buf all = {0};
	json_t *rest = NULL;
	bool is_whole;

	for (size_t i = 0; i < COUNT_OF(excerpt->sums); i++)
		excerpt->sums[i] = UNKNOWN;
	if (excerpt->metric->kind == METRIC_MEAN)
		return true;
	put_query_of_file(&all, query, shown);
	is_whole = control_download("query", &all, NULL,
				    &(struct remote_sink){json_stream_split, &stream}, NULL,
				    problem) == EXIT_DONE &&
		   (rest = json_stream_rest(&stream, problem));
	json_decref(rest);
	json_stream_free(&stream);
	buf_free(&all);
	return is_whole;
}

/* Lines end as compilers take them to: at LF, CR LF or CR. False at the end of the file. */
static bool read_line(FILE *stream, struct buf *line)
{
	int byte;

	buf_truncate(line, 0);
	while ((byte = getc(stream)) != EOF && byte != '\n' && byte != '\r')
		if (line->size < MAX_LINE_BYTES)
			buf_put_byte(line, (uint8_t)byte);
	if (byte == '\r' && (byte = getc(stream)) != '\n')
		return ungetc(byte, stream), true;
	return byte != EOF || line->size;
}

static json_t *optional_number(int64_t value)
{
	return value == UNKNOWN ? json_null() : json_integer(value);
}

static json_t *read_lines(const struct excerpt *excerpt, FILE *stream, int64_t own_value)
{
	int64_t site_line = number_at(excerpt->site, "line");
	json_t *lines = json_array();
	struct buf line = {0};

	for (int64_t number = 1; number - LINES_AROUND <= site_line && read_line(stream, &line);
	     number++) {
		char *text;

		if (number < excerpt->first_line)
			continue;
		if (number == 1 && strncmp(buf_text(&line), BYTE_ORDER_MARK, 3) == 0)
			buf_drop_front(&line, 3);
		text = text_valid((struct slice){line.data, line.size});
		json_array_append_new(
			lines,
			json_pack("{sI ss? so so}", "line", (json_int_t)number, "text", text,
				  "value",
				  optional_number(number == site_line ? own_value : UNKNOWN),
				  "all_stacks",
				  optional_number(excerpt->sums[number - excerpt->first_line])));
		free(text);
	}
	buf_free(&line);
	return lines;
}

static json_t *find_source(const char *query, const char *directory, json_t *shown,
			   struct problem *problem)
{
	json_t *site = site_of(shown), *lines;
	int64_t line = number_at(site, "line");
	struct excerpt excerpt = {site, rows_metric(shown),
				  .first_line = MAX(line - LINES_AROUND, 1)};
	struct source_file file;
	char *path;

	if (!text_at(site, "file") || line < 1) {
		problem_describe(problem, "the site has no source line");
		problem_hint(problem, "build %.200s with -g, or use 'memprofctl symbols add'",
			     text_at(site, "module") ? text_at(site, "module") : "the program");
		return NULL;
	}
	if (!sum_lines(&excerpt, query, shown, problem) ||
	    !source_file_open(&file, text_at(site, "file"), text_at(site, "build_id"), directory,
			      problem))
		return NULL;
	lines = read_lines(&excerpt, file.stream, number_at(shown, excerpt.metric->key));
	fclose(file.stream);
	if ((int64_t)json_array_size(lines) <= line - excerpt.first_line) {
		problem_describe(problem,
				 "%.300s has no line %" PRId64 ", so it is not this build's",
				 file.path, line);
		problem_hint(problem, "give --source-dir a checkout of this build's sources");
		json_decref(lines);
		return NULL;
	}
	path = text_valid(
		slice_of_text(file.is_from_debuginfod ? text_at(site, "file") : file.path));
	lines = json_pack("{ss? sb sI ss so}", "file", path, "from_debuginfod",
			  file.is_from_debuginfod, "line", (json_int_t)line, "by",
			  excerpt.metric->name, "lines", lines);
	free(path);
	return lines;
}

int source_lines_ask(const char *query, const char *directory, json_t **answer,
		     struct problem *problem)
{
	struct buf copy = {0};
	json_t *source;
	int status;

	*answer = NULL;
	buf_put_text(&copy, query);
	status = control_ask_json("show", &copy, NULL, answer, problem);
	buf_free(&copy);
	if (status != EXIT_DONE)
		return status;
	source = find_source(query, directory, *answer, problem);
	json_object_set_new(*answer, "source", source ? source : json_null());
	return source ? EXIT_DONE : EXIT_FAILED;
}

static void figure_cell(struct grid *grid, const struct metric *metric, int64_t value)
{
	grid_cell(grid, value == UNKNOWN ? "" : human_metric(metric, value).text);
}

void source_lines_print(json_t *source)
{
	const struct metric *metric = rows_metric(source);
	struct grid grid = {0};
	struct buf text = {0};
	size_t index;
	json_t *line;

	print_line("%s, by line of %s%s", metric->title, text_at(source, "file"),
		   json_is_true(json_object_get(source, "from_debuginfod")) ? " (from debuginfod)"
									    : "");
	grid_column(&grid, "THIS STACK", COLUMN_RIGHT);
	grid_column(&grid, "ALL STACKS", COLUMN_RIGHT | COLUMN_IF_FILLED);
	grid_column(&grid, "LINE", COLUMN_RIGHT);
	grid_column(&grid, "", COLUMN_SHRINKS);
	json_array_foreach (json_object_get(source, "lines"), index, line) {
		figure_cell(&grid, metric, number_at(line, "value"));
		figure_cell(&grid, metric, number_at(line, "all_stacks"));
		buf_printf(&text, "%s%" PRId64,
			   number_at(line, "line") == number_at(source, "line") ? "> " : "",
			   number_at(line, "line"));
		grid_cell_from(&grid, &text);
		for (const char *at = text_at(line, "text"); at && *at; at++) {
			if (*at == '\t')
				buf_printf(&text, "%*s", (int)(TAB_WIDTH - text.size % TAB_WIDTH),
					   "");
			else
				buf_put_byte(&text, (uint8_t)*at);
		}
		grid_cell_from(&grid, &text);
	}
	grid_print(&grid);
	buf_free(&text);
}

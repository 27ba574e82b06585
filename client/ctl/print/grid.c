#include "client/ctl/print/grid.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "client/ctl/print/width.h"
#include "proto/base/function_name.h"
#include "proto/base/text.h"
#include "proto/base/units.h"

#define GAP 2
#define COMFORTABLE_WIDTH 32
#define MAIN_COLUMN_WIDTH 48
#define NARROWEST 6

size_t terminal_width(void)
{
	const char *columns = getenv("COLUMNS");
	struct winsize size;
	int64_t width;

	if (columns && parse_count(columns, &width) && width)
		return (size_t)width;
	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col)
		return size.ws_col;
	return SIZE_MAX;
}

static void add_cell(struct grid *grid, size_t column, const char *text)
{
	size_t start = grid->cells.size;

	text_put_printable(&grid->cells, text);
	buf_put_byte(&grid->cells, 0);
	grid->cell_count++;
	if (!grid->cells.failed)
		grid->columns[column].width =
			MAX(grid->columns[column].width,
			    text_width((const char *)grid->cells.data + start));
}

void grid_column(struct grid *grid, const char *title, unsigned style)
{
	assert(grid->count < GRID_MAX_COLUMNS && grid->cell_count == grid->count);
	grid->untitled = (!grid->count || grid->untitled) && !title[0];
	grid->columns[grid->count].style = style;
	add_cell(grid, grid->count++, title);
}

void grid_shortened_column(struct grid *grid, const char *title, grid_shortener *shorten)
{
	grid_column(grid, title, COLUMN_SHRINKS);
	grid->columns[grid->count - 1].shorten = shorten;
}

static void shorten_function(struct buf *out, const char *text,
			     const struct grid_details *details UNUSED, size_t row UNUSED,
			     size_t width)
{
	static const size_t parts[] = {SIZE_MAX, 3, 2, 1};
	struct buf plain = {0};

	function_name_put_plain(&plain, text);
	for (size_t i = 0; i < COUNT_OF(parts) && (!i || text_width(buf_text(out)) > width); i++) {
		buf_truncate(out, 0);
		function_name_put_short(out, buf_text(&plain), parts[i]);
	}
	buf_free(&plain);
}

void grid_function_column(struct grid *grid, const char *title)
{
	grid_shortened_column(grid, title, shorten_function);
}

void grid_detail(struct grid *grid, const char *text)
{
	size_t row = grid->cell_count / grid->count - 1;

	for (; grid->detail_count <= row && grid_takes_details(grid); grid->detail_count++) {
		buf_put_text(&grid->details, grid->detail_count == row ? text : "");
		buf_put_byte(&grid->details, 0);
	}
}

void grid_details(const struct grid *grid, struct grid_details *details)
{
	const char *text = (const char *)grid->details.data;

	details->count = grid->details.failed ? 0 : grid->detail_count;
	for (size_t i = 0; i < details->count; i++, text += strlen(text) + 1)
		details->all[i] = text;
}

void grid_cell(struct grid *grid, const char *text)
{
	size_t column = grid->cell_count % grid->count;

	if (!text)
		text = "-";
	grid->columns[column].filled |= text[0] && strcmp(text, "-") != 0;
	grid->columns[column].has_nonzero |= strpbrk(text, "123456789") != NULL;
	add_cell(grid, column, text);
}

void grid_cell_from(struct grid *grid, struct buf *text)
{
	grid_cell(grid, buf_text(text));
	buf_truncate(text, 0);
}

/* The width of the table if its columns shrink to these widths. */
static size_t total_width(const struct grid *grid, size_t main_width, size_t other_width)
{
	size_t total = 0;

	for (size_t i = 0; i < grid->count; i++) {
		size_t width = grid->columns[i].width;

		if (grid->columns[i].style & COLUMN_SHRINKS)
			width = MIN(width, grid->columns[i].shorten ? main_width : other_width);
		total += (width && total ? GAP : 0) + width;
	}
	return total;
}

static bool says_nothing(const struct grid *grid, size_t column, size_t room)
{
	unsigned style = grid->columns[column].style;
	bool is_optional_figure = style & COLUMN_RIGHT && style & COLUMN_OPTIONAL;

	return (style & COLUMN_IF_FILLED && !grid->columns[column].filled) ||
	       (room != SIZE_MAX && is_optional_figure && !grid->columns[column].has_nonzero);
}

/* A column of width 0 is left out. */
static void fit(struct grid *grid, size_t room)
{
	size_t widest = 0, main_width = MAX(MAIN_COLUMN_WIDTH, room / 2);

	for (size_t i = 0; i < grid->count; i++) {
		if (says_nothing(grid, i, room))
			grid->columns[i].width = 0;
		widest = MAX(widest, grid->columns[i].width);
	}
	for (size_t i = grid->count;
	     i-- && total_width(grid, main_width, COMFORTABLE_WIDTH) > room;)
		if (grid->columns[i].style & COLUMN_OPTIONAL)
			grid->columns[i].width = 0;
	while (widest > NARROWEST && total_width(grid, widest, widest) > room)
		widest--;
	for (size_t i = 0; i < grid->count; i++)
		if (grid->columns[i].style & COLUMN_SHRINKS)
			grid->columns[i].width = MIN(grid->columns[i].width, widest);
}

static void put_cell(struct buf *line, const char *text, size_t width, unsigned style)
{
	int spare = (int)(width - MIN(width, text_width(text)));
	size_t start;

	buf_printf(line, "%*s", style & COLUMN_RIGHT ? spare : 0, "");
	start = line->size;
	text_put_within(line, text, width, style & COLUMN_KEEPS_END);
	if (!(style & COLUMN_RIGHT) && !line->failed)
		buf_printf(line, "%*s", (int)(width - text_width(buf_text(line) + start)), "");
}

static void put_column(struct buf *line, const struct grid *grid,
		       const struct grid_details *details, size_t index, const char *text)
{
	size_t column = index % grid->count, width = grid->columns[column].width;
	struct buf shorter = {0};

	if (grid->columns[column].shorten && index >= grid->count && text_width(text) > width) {
		grid->columns[column].shorten(&shorter, text, details, index / grid->count - 1,
					      width);
		text = buf_text(&shorter);
	}
	buf_printf(line, "%*s", line->size ? GAP : 0, "");
	put_cell(line, text, width, grid->columns[column].style);
	buf_free(&shorter);
}

void grid_write(struct grid *grid)
{
	const char *cell = (const char *)grid->cells.data;
	struct grid_details details;
	struct buf line = {0};

	fit(grid, terminal_width());
	grid_details(grid, &details);
	for (size_t i = 0; i < grid->cell_count && !grid->cells.failed;
	     i++, cell += strlen(cell) + 1) {
		size_t column = i % grid->count;

		if (grid->untitled && i < grid->count)
			continue;
		if (grid->columns[column].width)
			put_column(&line, grid, &details, i, cell);
		if (column + 1 < grid->count)
			continue;
		while (line.size && line.data[line.size - 1] == ' ')
			line.size--;
		puts(buf_text(&line));
		buf_truncate(&line, 0);
	}
	buf_free(&line);
}

void grid_free(struct grid *grid)
{
	buf_free(&grid->cells);
	buf_free(&grid->details);
}

void grid_print(struct grid *grid)
{
	grid_write(grid);
	grid_free(grid);
}

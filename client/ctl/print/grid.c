#include "client/ctl/print/grid.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#include "proto/base/text.h"
#include "proto/base/units.h"

#define GAP 2
#define COMFORTABLE_WIDTH 32
#define NARROWEST 6
#define ELLIPSIS "…"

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

/* Moves past one character of printable text, and returns its width. */
static size_t step(const char **text)
{
	uint32_t character = '?';
	size_t size =
		text_decode((struct slice){(const uint8_t *)*text, strnlen(*text, 4)}, &character);
	int width = wcwidth((wchar_t)character);

	*text += MAX(size, 1);
	return width < 0 ? 1 : (size_t)width;
}

static size_t width_of(const char *text)
{
	size_t width = 0;

	while (*text)
		width += step(&text);
	return width;
}

static void add_cell(struct grid *grid, size_t column, const char *text)
{
	size_t start = grid->cells.size;

	text_put_printable(&grid->cells, text);
	buf_put_byte(&grid->cells, 0);
	grid->cell_count++;
	if (!grid->cells.failed)
		grid->columns[column].width = MAX(grid->columns[column].width,
						  width_of((const char *)grid->cells.data + start));
}

void grid_column(struct grid *grid, const char *title, unsigned style)
{
	assert(grid->count < GRID_MAX_COLUMNS && grid->cell_count == grid->count);
	grid->untitled = (!grid->count || grid->untitled) && !title[0];
	grid->columns[grid->count].style = style;
	add_cell(grid, grid->count++, title);
}

void grid_cell(struct grid *grid, const char *text)
{
	size_t column = grid->cell_count % grid->count;

	if (!text)
		text = "-";
	grid->columns[column].filled |= text[0] && strcmp(text, "-") != 0;
	add_cell(grid, column, text);
}

void grid_cell_from(struct grid *grid, struct buf *text)
{
	grid_cell(grid, buf_text(text));
	buf_truncate(text, 0);
}

static size_t total_width(const struct grid *grid, size_t shrunk_to)
{
	size_t total = 0;

	for (size_t i = 0; i < grid->count; i++) {
		size_t width = grid->columns[i].width;

		if (width)
			total += (total ? GAP : 0) + (grid->columns[i].style & COLUMN_SHRINKS
							      ? MIN(width, shrunk_to)
							      : width);
	}
	return total;
}

/* A column of width 0 is left out. */
static void fit(struct grid *grid, size_t room)
{
	size_t widest = 0;

	for (size_t i = 0; i < grid->count; i++) {
		if (grid->columns[i].style & COLUMN_IF_FILLED && !grid->columns[i].filled)
			grid->columns[i].width = 0;
		widest = MAX(widest, grid->columns[i].width);
	}
	for (size_t i = grid->count; i-- && total_width(grid, COMFORTABLE_WIDTH) > room;)
		if (grid->columns[i].style & COLUMN_OPTIONAL)
			grid->columns[i].width = 0;
	while (widest > NARROWEST && total_width(grid, widest) > room)
		widest--;
	for (size_t i = 0; i < grid->count; i++)
		if (grid->columns[i].style & COLUMN_SHRINKS)
			grid->columns[i].width = MIN(grid->columns[i].width, widest);
}

static void put_cut(struct buf *line, const char *text, size_t width, bool keep_end)
{
	size_t left = width_of(text), used = 0;
	const char *end = text;

	if (keep_end) {
		while (left >= width)
			left -= step(&text);
		buf_printf(line, ELLIPSIS "%s%*s", text, (int)(width - 1 - left), "");
		return;
	}
	for (const char *next = text; (left = used + step(&next)) < width; end = next)
		used = left;
	buf_printf(line, "%.*s" ELLIPSIS "%*s", (int)(end - text), text, (int)(width - 1 - used),
		   "");
}

static void put_cell(struct buf *line, const char *text, size_t width, unsigned style)
{
	size_t used = width_of(text);

	if (used > width)
		put_cut(line, text, width, style & COLUMN_KEEPS_END);
	else if (style & COLUMN_RIGHT)
		buf_printf(line, "%*s%s", (int)(width - used), "", text);
	else
		buf_printf(line, "%s%*s", text, (int)(width - used), "");
}

void grid_print(struct grid *grid)
{
	const char *cell = (const char *)grid->cells.data;
	struct buf line = {0};

	fit(grid, terminal_width());
	for (size_t i = 0; i < grid->cell_count && !grid->cells.failed;
	     i++, cell += strlen(cell) + 1) {
		size_t column = i % grid->count;

		if (grid->untitled && i < grid->count)
			continue;
		if (grid->columns[column].width) {
			buf_printf(&line, "%*s", line.size ? GAP : 0, "");
			put_cell(&line, cell, grid->columns[column].width,
				 grid->columns[column].style);
		}
		if (column + 1 < grid->count)
			continue;
		while (line.size && line.data[line.size - 1] == ' ')
			line.size--;
		puts(buf_text(&line));
		buf_truncate(&line, 0);
	}
	buf_free(&line);
	buf_free(&grid->cells);
}

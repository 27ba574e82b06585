/* A table for the terminal. Cells may hold any text; it is made printable and cut to fit. */
#pragma once

#include "proto/base/buf.h"

#define GRID_MAX_COLUMNS 32
#define GRID_MAX_DETAILS 1000

enum column_style {
	COLUMN_LEFT = 0,
	COLUMN_RIGHT = 1,
	COLUMN_SHRINKS = 2,    /* loses its end when the terminal is narrow */
	COLUMN_KEEPS_END = 4,  /* loses its start instead, as suits a path */
	COLUMN_OPTIONAL = 8,   /* is dropped if room is short, rightmost first, or if all are 0 */
	COLUMN_IF_FILLED = 16, /* is dropped if every cell is empty or "-" */
};

/* What the first rows gave to grid_detail. */
struct grid_details {
	const char *all[GRID_MAX_DETAILS];
	size_t count;
};

/* Appends a form of a cell's `text` that is at most `width` wide. A longer one is cut. */
typedef void grid_shortener(struct buf *out, const char *text, const struct grid_details *details,
			    size_t row, size_t width);

struct grid {
	size_t count;
	struct {
		unsigned style;
		size_t width;
		bool filled, has_nonzero;
		grid_shortener *shorten; /* or NULL */
	} columns[GRID_MAX_COLUMNS];
	struct buf cells; /* strings, row by row, the titles first */
	struct buf details;
	size_t cell_count, detail_count;
	bool untitled;
};

/* Add all columns, then the cells row by row. If every title is "", that row is left out. */
void grid_column(struct grid *grid, const char *title, unsigned style);
void grid_cell(struct grid *grid, const char *text);

/* A table's main column, which gets the most room, and knows how to give some up. */
void grid_shortened_column(struct grid *grid, const char *title, grid_shortener *shorten);

/* The same for functions' names, which lose their arguments and namespaces first. */
void grid_function_column(struct grid *grid, const char *title);

/* Keeps a text about the current row for the shortener. Only the first rows can have one. */
void grid_detail(struct grid *grid, const char *text);
void grid_details(const struct grid *grid, struct grid_details *details);

static inline bool grid_takes_details(const struct grid *grid)
{
	return grid->detail_count < GRID_MAX_DETAILS;
}

/* Takes the buffer's text, and empties it. */
void grid_cell_from(struct grid *grid, struct buf *text);

/* Fits it to COLUMNS or the terminal, prints it and frees it. */
void grid_print(struct grid *grid);

/* The two halves of that. */
void grid_write(struct grid *grid);
void grid_free(struct grid *grid);

/* SIZE_MAX when output goes to a file or a pipe. */
size_t terminal_width(void);

/* A table for the terminal. Cells may hold any text; it is made printable and cut to fit. */
#pragma once

#include "proto/base/buf.h"

#define GRID_MAX_COLUMNS 32

enum column_style {
	COLUMN_LEFT = 0,
	COLUMN_RIGHT = 1,
	COLUMN_SHRINKS = 2,    /* loses its end when the terminal is narrow */
	COLUMN_KEEPS_END = 4,  /* loses its start instead, as suits a path */
	COLUMN_OPTIONAL = 8,   /* is dropped if shrinking is not enough, rightmost first */
	COLUMN_IF_FILLED = 16, /* is dropped if every cell is empty or "-" */
};

struct grid {
	size_t count;
	struct {
		unsigned style;
		size_t width;
		bool filled;
	} columns[GRID_MAX_COLUMNS];
	struct buf cells; /* strings, row by row, the titles first */
	size_t cell_count;
	bool untitled;
};

/* Add all columns, then the cells row by row. If every title is "", that row is left out. */
void grid_column(struct grid *grid, const char *title, unsigned style);
void grid_cell(struct grid *grid, const char *text);

/* Takes the buffer's text, and empties it. */
void grid_cell_from(struct grid *grid, struct buf *text);

/* Fits it to COLUMNS or the terminal, prints it and frees it. */
void grid_print(struct grid *grid);

/* SIZE_MAX when output goes to a file or a pipe. */
size_t terminal_width(void);

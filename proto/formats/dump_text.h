/*
 * What the text formats of jemalloc and gperftools share: lines, counts, stacks and a memory map.
 */
#pragma once

#include "proto/formats/heap_dump.h"

struct dump_lines {
	struct cursor rest;
	struct cursor line; /* without the blanks around it */
	size_t number;
};

/* As the file has them: counts of samples. */
struct dump_counts {
	uint64_t live, live_bytes, allocated, allocated_bytes;
};

/* Skips a byte order mark. */
struct dump_lines dump_lines_over(struct slice bytes);

/* Moves to the next line that is not blank. False at the end. */
bool dump_lines_next(struct dump_lines *lines);

/* These skip blanks first. dump_accept moves past the word if it is there, in either case. */
bool dump_accept(struct cursor *line, const char *word);
uint64_t dump_number(struct cursor *line, unsigned base);

/* Reads "1: 2 [3: 4]". */
struct dump_counts dump_counts_of(struct cursor *line);

/* Pushes the return addresses that fill the rest of the line. */
void dump_push_addresses(struct heap_dump *dump, struct cursor *line);

/*
 * Ends a stack, and undoes its sampling. `rounding` is added before fractions are dropped, since
 * the formats' own tools differ in that.
 */
void dump_end_sampled(struct heap_dump *dump, struct dump_counts counts, double rounding);

bool dump_starts_map(const struct dump_lines *lines);

/* Reads the lines after the one that starts the map. */
void dump_read_map(struct heap_dump *dump, struct dump_lines *lines);

/* The error for the current line. The last line of a file is taken to be cut short. */
int dump_refuse_line(const struct dump_lines *lines, struct problem *problem);
int dump_refuse_end(struct problem *problem);

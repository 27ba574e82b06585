/*
 * Reads jemalloc's .heap files. After "heap_v2/MEAN" come the totals, and then each stack as a line
 * of addresses with the counts of all threads ("t*") and of single threads.
 */
#include "proto/formats/dump_text.h"

#define HEADER "heap_v2/"
/* jeprof adds fractions up, so rounding to the nearest keeps closest to its totals. */
#define ROUNDING 0.5

bool jemalloc_is_in(struct slice bytes)
{
	struct dump_lines lines = dump_lines_over(bytes);

	return dump_accept(&lines.rest, HEADER);
}

/* `has_stack` says that a stack waits for its counts. */
static void read_line(struct heap_dump *dump, struct cursor *line, bool *has_stack)
{
	if (dump_accept(line, "@")) {
		if (*has_stack)
			cursor_fail(line);
		dump_push_addresses(dump, line);
		*has_stack = true;
	} else if (dump_accept(line, "t*:")) {
		struct dump_counts counts = dump_counts_of(line);

		/* Without prof_accum, the counts of all allocations are written as 0. */
		if (counts.allocated)
			dump->traits &= ~(unsigned)DUMP_LACKS_ALLOCATED;
		if (*has_stack)
			dump_end_sampled(dump, counts, ROUNDING);
		*has_stack = false;
	} else if (dump_accept(line, "t")) {
		dump_number(line, 10);
	} else if (!dump_accept(line, "f:")) { /* the age of a live block, in later releases */
		cursor_fail(line);
	}
}

int jemalloc_read(struct heap_dump *dump, struct slice bytes, struct problem *problem)
{
	struct dump_lines lines = dump_lines_over(bytes);
	bool has_stack = false;
	uint64_t mean;

	dump_lines_next(&lines);
	dump_accept(&lines.line, HEADER);
	mean = dump_number(&lines.line, 10);
	dump->sample_bytes = mean > 1 ? saturate(mean) : 0;
	dump->traits |= DUMP_LACKS_ALLOCATED;
	while (!lines.line.failed) {
		if (!dump_lines_next(&lines))
			return dump_refuse_end(problem);
		if (!has_stack && dump_starts_map(&lines)) {
			dump_read_map(dump, &lines);
			return heap_dump_finish(dump, problem);
		}
		read_line(dump, &lines.line, &has_stack);
	}
	return dump_refuse_line(&lines, problem);
}

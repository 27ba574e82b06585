/*
 * Reads the text that starts with "heap profile:". gperftools writes it, and so does Go with
 * debug=1. Each line has a stack's counts and addresses.
 */
#include <errno.h>

#include "proto/formats/dump_text.h"

#define HEADER "heap profile:"
#define NOTICE "%warn"
#define GO_ENDING "# runtime.MemStats"

bool gperftools_is_in(struct slice bytes)
{
	struct dump_lines lines = dump_lines_over(bytes);

	return dump_accept(&lines.rest, HEADER) || dump_accept(&lines.rest, NOTICE);
}

static int read_header(struct heap_dump *dump, struct dump_lines *lines, struct problem *problem)
{
	struct cursor *line = &lines->line;
	struct dump_counts all;
	uint64_t mean = 0;

	dump_lines_next(lines);
	dump_accept(line, HEADER);
	all = dump_counts_of(line);
	if (!dump_accept(line, "@"))
		return dump_refuse_line(lines, problem);
	if (dump_accept(line, "growth"))
		return problem_set(problem, -EINVAL,
				   "it is a growth profile, which shows where tcmalloc took memory "
				   "from the system; import a heap profile of that process");
	if (dump_accept(line, "heap_v2/") || dump_accept(line, "heapz_v2/")) {
		mean = dump_number(line, 10);
		/* A sample of the live heap repeats its figures where the allocations belong. */
		if (!all.allocated || all.allocated == all.live)
			dump->traits |= DUMP_LACKS_ALLOCATED;
	} else if (dump_accept(line, "heap/")) {
		mean = dump_number(line, 10) / 2;
	} else if (!dump_accept(line, "heapprofile") && lines->rest.left) {
		return problem_set(problem, -EINVAL,
				   "its first line names a kind of profile other than heapprofile, "
				   "heap_v2/N or heap/N");
	}
	dump->sample_bytes = mean > 1 ? saturate(mean) : 0;
	return line->failed ? dump_refuse_line(lines, problem) : 0;
}

static struct slice before_last(struct slice text, char mark)
{
	const uint8_t *found = text.size ? memrchr(text.data, mark, text.size) : NULL;

	return found ? (struct slice){text.data, (size_t)(found - text.data)} : text;
}

/* Go follows a stack with a line for each frame: "# ADDRESS FUNCTION+OFFSET FILE:LINE". */
static bool push_named(struct heap_dump *dump, struct cursor line)
{
	struct frame frame = FRAME_UNKNOWN;
	const uint8_t *offset;
	uint64_t address;
	struct slice file;

	if (!dump_accept(&line, "#") || !dump_accept(&line, "0x"))
		return false;
	address = dump_number(&line, 16);
	dump_accept(&line, "");
	if (!line.left || !(offset = memmem(line.at, line.left, "+0x", 3))) {
		heap_dump_push(dump, heap_dump_location(dump, 0, address, NULL, 0));
		return true;
	}
	frame.function = heap_dump_text(dump, cursor_take(&line, (size_t)(offset - line.at)));
	dump_accept(&line, "+");
	dump_number(&line, 16);
	dump_accept(&line, "");
	file = before_last((struct slice){line.at, line.left}, ':');
	frame.file = file.size ? heap_dump_text(dump, cursor_take(&line, file.size)) : NULL;
	if (dump_accept(&line, ":"))
		frame.line = saturate(dump_number(&line, 10));
	heap_dump_push(dump, heap_dump_location(dump, 0, address, &frame, 1));
	return true;
}

static void read_stack(struct heap_dump *dump, struct dump_lines *lines)
{
	struct dump_counts counts = dump_counts_of(&lines->line);
	struct dump_lines ahead = *lines;
	bool is_named = false;

	if (!dump_accept(&lines->line, "@")) {
		cursor_fail(&lines->line);
		return;
	}
	while (dump_lines_next(&ahead) && push_named(dump, ahead.line)) {
		*lines = ahead;
		is_named = true;
	}
	if (!is_named)
		dump_push_addresses(dump, &lines->line);
	/* `go tool pprof` drops each stack's fractions. */
	dump_end_sampled(dump, counts, 0);
}

int gperftools_read(struct heap_dump *dump, struct slice bytes, struct problem *problem)
{
	struct dump_lines lines = dump_lines_over(bytes);
	int rc;

	/* GetHeapSample puts a notice in lines of % before the profile if sampling is off. */
	if (dump_accept(&lines.rest, NOTICE))
		return problem_set(problem, -EINVAL,
				   "it has no samples, since tcmalloc's sampling was off; set "
				   "TCMALLOC_SAMPLE_PARAMETER=524288");
	rc = read_header(dump, &lines, problem);
	while (rc == 0) {
		if (!dump_lines_next(&lines))
			return dump_refuse_end(problem);
		if (dump_starts_map(&lines) || dump_accept(&lines.line, GO_ENDING)) {
			dump_read_map(dump, &lines);
			return heap_dump_finish(dump, problem);
		}
		if (!dump_accept(&lines.line, "#"))
			read_stack(dump, &lines);
		if (lines.line.failed)
			rc = dump_refuse_line(&lines, problem);
	}
	return rc;
}

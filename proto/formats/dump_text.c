#include "proto/formats/dump_text.h"

#include <errno.h>
#include <strings.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define DELETED " (deleted)"

static bool is_blank(uint8_t byte)
{
	return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

static void skip_blanks(struct cursor *in)
{
	while (in->left && is_blank(*in->at))
		cursor_take(in, 1);
}

bool dump_accept(struct cursor *line, const char *word)
{
	size_t size = strlen(word);

	skip_blanks(line);
	if (size > line->left || strncasecmp((const char *)line->at, word, size) != 0)
		return false;
	cursor_take(line, size);
	return true;
}

struct dump_lines dump_lines_over(struct slice bytes)
{
	struct dump_lines lines = {.rest = cursor_over(bytes)};

	if (bytes.size && !is_blank(bytes.data[0]))
		dump_accept(&lines.rest, BYTE_ORDER_MARK);
	return lines;
}

bool dump_lines_next(struct dump_lines *lines)
{
	struct cursor *rest = &lines->rest, *line = &lines->line;

	while (rest->left) {
		size_t size = 0;

		while (size < rest->left && rest->at[size] != '\n' && rest->at[size] != '\r')
			size++;
		size += size + 1 < rest->left && rest->at[size] == '\r' &&
			rest->at[size + 1] == '\n';
		*line = cursor_over(cursor_take(rest, MIN(size + 1, rest->left)));
		lines->number++;
		while (line->left && is_blank(line->at[line->left - 1]))
			line->left--;
		skip_blanks(line);
		if (line->left)
			return true;
	}
	return false;
}

static unsigned digit_of(uint8_t byte)
{
	if (byte >= '0' && byte <= '9')
		return byte - (unsigned)'0';
	byte |= 'a' - 'A';
	return byte >= 'a' && byte <= 'f' ? byte - (unsigned)'a' + 10 : UINT8_MAX;
}

uint64_t dump_number(struct cursor *line, unsigned base)
{
	uint64_t value = 0;
	size_t size = 0;
	bool is_too_large = false;

	skip_blanks(line);
	if (base == 16)
		dump_accept(line, "0x");
	for (; size < line->left && digit_of(line->at[size]) < base; size++)
		is_too_large |= __builtin_mul_overflow(value, base, &value) ||
				__builtin_add_overflow(value, digit_of(line->at[size]), &value);
	cursor_take(line, size);
	if (!size || is_too_large)
		cursor_fail(line);
	return value;
}

static uint64_t number_before(struct cursor *line, const char *mark)
{
	uint64_t value = dump_number(line, 10);

	if (!dump_accept(line, mark))
		cursor_fail(line);
	return value;
}

struct dump_counts dump_counts_of(struct cursor *line)
{
	struct dump_counts counts;

	counts.live = number_before(line, ":");
	counts.live_bytes = number_before(line, "[");
	counts.allocated = number_before(line, ":");
	counts.allocated_bytes = number_before(line, "]");
	return counts;
}

void dump_push_addresses(struct heap_dump *dump, struct cursor *line)
{
	while (line->left) {
		uint64_t address = dump_number(line, 16);

		heap_dump_push(dump, heap_dump_location(dump, 0, address - !!address, NULL, 0));
	}
}

/* The formats keep no sizes of single samples, so their tools weight by the stack's mean size. */
static struct tally unsampled(const struct heap_dump *dump, uint64_t count, uint64_t bytes,
			      double rounding)
{
	double weight =
		heap_dump_weight(count ? (double)bytes / (double)count : 0, dump->sample_bytes);

	return heap_dump_tally((double)count * weight + rounding, (double)bytes * weight + rounding,
			       weight);
}

void dump_end_sampled(struct heap_dump *dump, struct dump_counts counts, double rounding)
{
	if (dump->traits & DUMP_LACKS_ALLOCATED)
		counts.allocated = 0;
	heap_dump_end_stack(dump,
			    unsampled(dump, counts.allocated, counts.allocated_bytes, rounding),
			    unsampled(dump, counts.live, counts.live_bytes, rounding));
}

bool dump_starts_map(const struct dump_lines *lines)
{
	struct cursor line = lines->line;

	return dump_accept(&line, "MAPPED_LIBRARIES:") || dump_accept(&line, "--- Memory map:");
}

static struct slice next_word(struct cursor *line)
{
	size_t size = 0;

	skip_blanks(line);
	while (size < line->left && !is_blank(line->at[size]))
		size++;
	return cursor_take(line, size);
}

/* A line of /proc/PID/maps, or the short form "START-END: PATH". Other lines are skipped. */
static void read_mapping(struct heap_dump *dump, struct cursor line)
{
	struct dump_mapping mapping = {.start = dump_number(&line, 16)};
	bool is_code = true;

	if (!dump_accept(&line, "-"))
		return;
	mapping.end = dump_number(&line, 16);
	if (!dump_accept(&line, ":")) {
		struct slice access = next_word(&line);

		is_code = access.size > 2 && access.data[2] == 'x';
		mapping.offset = dump_number(&line, 16);
		next_word(&line); /* the device */
		dump_number(&line, 10);
	}
	if (line.failed)
		return;
	if (dump_accept(&line, "[stack]"))
		dump->stack_end = mapping.end;
	if (!is_code || !line.left)
		return;
	if (line.left > strlen(DELETED) &&
	    memcmp(line.at + line.left - strlen(DELETED), DELETED, strlen(DELETED)) == 0)
		line.left -= strlen(DELETED);
	mapping.path = heap_dump_text(dump, (struct slice){line.at, line.left});
	buf_put(&dump->mappings, &mapping, sizeof mapping);
}

void dump_read_map(struct heap_dump *dump, struct dump_lines *lines)
{
	while (dump_lines_next(lines))
		read_mapping(dump, lines->line);
}

int dump_refuse_end(struct problem *problem)
{
	return problem_set(problem, -ENODATA, "it is truncated: it ends before its memory map");
}

int dump_refuse_line(const struct dump_lines *lines, struct problem *problem)
{
	if (!lines->rest.left)
		return dump_refuse_end(problem);
	return problem_set(problem, -EINVAL, "line %zu is not what a heap profile has there",
			   lines->number);
}

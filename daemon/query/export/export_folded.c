/* One line for each stack, root first, as flamegraph.pl reads it. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "daemon/query/export/export.h"
#include "proto/base/text.h"

struct line {
	size_t first, depth; /* among the names */
	int64_t amount;
};

struct folding {
	struct stacks *stacks;
	struct buf names;	  /* uint32_t: each line's, from the root on */
	struct buf texts, starts; /* each name as it is written, and where it starts among those */
};

/* The format has no escapes. */
static void put_name(struct buf *out, const char *name)
{
	size_t start = out->size, end;

	text_put_printable(out, name);
	for (size_t i = start; i < out->size; i++)
		if (out->data[i] == ';')
			out->data[i] = ':';
	/* A space and a number at the end would be read as the first value of a differential. */
	for (end = out->size;
	     end > start && (isdigit(out->data[end - 1]) || out->data[end - 1] == '.');)
		end--;
	if (end > start && out->data[end - 1] == ' ')
		out->data[end - 1] = '_';
}

static int by_stack(const void *left, const void *right, void *argument)
{
	const struct folding *folding = argument;
	const struct line *a = left, *b = right;
	const uint32_t *names = BUF_ITEMS(&folding->names, uint32_t);

	for (size_t i = 0; i < a->depth && i < b->depth; i++)
		if (names[a->first + i] != names[b->first + i])
			return strcmp(stacks_name(folding->stacks, names[a->first + i])->text,
				      stacks_name(folding->stacks, names[b->first + i])->text);
	return ORDER(a->depth, b->depth);
}

/* False after any failure. */
static bool prepare_texts(struct folding *folding)
{
	if (reader_failed(folding->stacks->reader))
		return false;
	TABLE_FOREACH (struct function_name, name, &folding->stacks->names) {
		buf_put(&folding->starts, &folding->texts.size, sizeof(size_t));
		put_name(&folding->texts, name->text);
	}
	buf_put(&folding->starts, &folding->texts.size, sizeof(size_t));
	return !folding->names.failed && !folding->texts.failed && !folding->starts.failed;
}

static void put_line(struct buf *out, const struct folding *folding, const struct line *line)
{
	for (size_t i = 0; i < line->depth; i++) {
		const size_t *start = BUF_ITEMS(&folding->starts, size_t) +
				      BUF_ITEMS(&folding->names, uint32_t)[line->first + i];

		buf_put(out, folding->texts.data + start[0], start[1] - start[0]);
		buf_put_byte(out, i + 1 < line->depth ? ';' : ' ');
	}
	buf_printf(out, "%" PRId64 "\n", line->amount);
}

static void write_lines(struct report *report, const struct sums *sums, const struct metric *metric)
{
	struct line *lines =
		reader_allocated(report->reader, calloc(sums->rows.count, sizeof *lines));
	struct folding folding = {.stacks = &report->stacks};
	size_t count = 0;

	if (!lines)
		return;
	TABLE_FOREACH (struct sum, sum, &sums->rows) {
		struct line line = {BUF_COUNT(&folding.names, uint32_t),
				    .amount = metric->read(&sum->figures).amount};

		if (line.amount <= 0)
			continue;
		line.depth = stacks_put_names(folding.stacks, sum->context,
					      stacks_exported(folding.stacks), &folding.names);
		lines[count++] = line;
	}
	if ((report->body.failed = !prepare_texts(&folding)))
		count = 0;
	qsort_r(lines, count, sizeof *lines, by_stack, &folding);
	for (size_t i = 0; i < count; i++) {
		if (i + 1 < count && by_stack(&lines[i], &lines[i + 1], &folding) == 0)
			lines[i + 1].amount = saturating_add(lines[i + 1].amount, lines[i].amount);
		else
			put_line(&report->body, &folding, &lines[i]);
		report_flush(report);
	}
	buf_free(&folding.names);
	buf_free(&folding.texts);
	buf_free(&folding.starts);
	free(lines);
}

EXPORT_FORMAT(folded) = {"folded", "text/plain; charset=utf-8", .write_sums = write_lines};

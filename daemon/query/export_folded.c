/* One line for each stack, root first, as flamegraph.pl reads it. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "daemon/query/export_sums.h"
#include "proto/util/text.h"

struct line {
	size_t start; /* of its stack, among the texts */
	int64_t amount;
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

static void put_stack(struct buf *out, struct stacks *stacks, int64_t context)
{
	struct named_stack stack = stacks_read(stacks, context, STACK_WHOLE);

	buf_put_text(out, stack.cut && stack.recorded ? CUT_STACK_ROOT ";" : "");
	for (size_t i = stack.depth; i--;) {
		put_name(out, stacks_name(stacks, stacks_name_of(stacks, stack.frames[i]))->text);
		buf_put_text(out, i ? ";" : "");
	}
	buf_put_byte(out, '\0');
}

static int by_stack(const void *left, const void *right, void *texts)
{
	return strcmp((const char *)texts + ((const struct line *)left)->start,
		      (const char *)texts + ((const struct line *)right)->start);
}

static void write_lines(struct report *report, const struct sums *sums, enum metric metric)
{
	struct line *lines =
		reader_allocated(report->reader, calloc(sums->rows.count, sizeof *lines));
	struct buf texts = {0};
	size_t count = 0;

	if (!lines)
		return;
	TABLE_FOREACH (struct sum, sum, &sums->rows) {
		if (sum_amount(sum, metric) <= 0)
			continue;
		lines[count++] = (struct line){texts.size, sum_amount(sum, metric)};
		put_stack(&texts, &report->stacks, sum->context);
	}
	if ((report->body.failed = texts.failed))
		count = 0;
	qsort_r(lines, count, sizeof *lines, by_stack, texts.data);
	for (size_t i = 0; i < count; i++) {
		if (i + 1 < count && by_stack(&lines[i], &lines[i + 1], texts.data) == 0)
			lines[i + 1].amount = saturating_add(lines[i + 1].amount, lines[i].amount);
		else
			buf_printf(&report->body, "%s %" PRId64 "\n",
				   (const char *)texts.data + lines[i].start, lines[i].amount);
	}
	buf_free(&texts);
	free(lines);
}

static int write_folded(struct report *report)
{
	return export_sums(report, write_lines);
}

EXPORT_FORMAT(folded) = {"folded", "text/plain; charset=utf-8", write_folded};

#include "daemon/query/export/scrape.h"

#include <errno.h>
#include <inttypes.h>

#include "daemon/query/engine/sums.h"
#include "daemon/query/export/scrape_totals.h"
#include "proto/base/text.h"

/* Totals only ever gain entries, at their end, so the baseline needs no keys. */
struct baseline {
	int64_t serial, time_ms;
	struct earlier {
		int64_t count, bytes, live_count, live_bytes;
	} entries[];
};

static void write_baseline(struct scrape_totals *totals, const struct scope *scope)
{
	struct buf *out = ((struct scrape *)scope->report->argument)->baseline;
	struct baseline head = {totals->serial, scope->report->request->now_ms};

	out->size = 0;
	reader_push(scope->report->reader, out, &head, sizeof head);
	TABLE_FOREACH (struct scrape_entry, entry, &totals->entries) {
		struct earlier earlier = {entry->count.total, entry->bytes.total, entry->live.count,
					  entry->live.bytes};

		reader_push(scope->report->reader, out, &earlier, sizeof earlier);
	}
}

int scrape_note_baseline(struct report *report)
{
	scrape_totals_write(report, GROUP_STACK, write_baseline);
	return 0;
}

/* Returns whether anything is left. */
static bool subtract(struct figures *figures, const struct buf *baseline, size_t index)
{
	const struct earlier *earlier = BUF_ITEMS(baseline, struct baseline)->entries;

	if (index < (baseline->size - sizeof(struct baseline)) / sizeof *earlier) {
		figures->allocated.count -= earlier[index].count;
		figures->allocated.bytes -= earlier[index].bytes;
		figures->live.count -= earlier[index].live_count;
		figures->live.bytes -= earlier[index].live_bytes;
	}
	return figures->allocated.count || figures->allocated.bytes || figures->live.count ||
	       figures->live.bytes;
}

static void write_samples(struct scrape_totals *totals, const struct scope *scope)
{
	const struct scrape *scrape = scope->report->argument;
	const struct baseline *baseline =
		scrape->baseline ? BUF_ITEMS(scrape->baseline, struct baseline) : NULL;
	int64_t now_ms = scope->report->request->now_ms;
	/* Always the same types. A duration marks the values as differences. */
	struct pprof_header header = {
		{&metric_allocs, &metric_alloc_bytes, &metric_live_objects, &metric_live_bytes},
		scrape->default_type,
		now_ms,
		baseline ? now_ms - baseline->time_ms : 0,
		.has_changes = baseline};
	struct buf samples = {0};

	if (baseline && baseline->serial != totals->serial)
		return;
	for (size_t i = 0; i < totals->entries.count; i++) {
		const struct scrape_entry *entry = table_at(&totals->entries, i);
		struct figures figures = scrape_figures(entry);

		figures.has_live = true; /* pprof has no way to say unknown */
		if (entry->size && (!baseline || subtract(&figures, scrape->baseline, i)))
			pprof_put_sample(
				&samples,
				(struct slice){totals->names.data + entry->start, entry->size},
				&figures, &header);
	}
	pprof_finish(&totals->pprof, scope, &header, &samples);
	scope->report->result = json_object();
}

int scrape_report_profile(struct report *report)
{
	scrape_totals_write(report, GROUP_STACK, write_samples);
	report->content_type = "application/octet-stream";
	if (report->result)
		return 0;
	problem_describe(report->problem, "the totals for this filter were reset meanwhile");
	problem_hint(report->problem, "ask again, or scrape fewer different filters");
	return -EBUSY;
}

static void put_counts(struct buf *out, const struct figures *figures)
{
	buf_printf(out, "%" PRId64 ": %" PRId64 " [%" PRId64 ": %" PRId64 "] @",
		   figures->live.count, figures->live.bytes, figures->allocated.count,
		   figures->allocated.bytes);
}

static void put_record(struct report *report, const struct sum *sum)
{
	struct stacks *stacks = &report->stacks;
	struct named_stack stack = stacks_read(stacks, sum->context, STACK_WHOLE);
	struct buf *out = &report->body;

	put_counts(out, &sum->figures);
	for (size_t i = 0; i < stack.depth; i++)
		if (stacks_frame(stacks, stack.frames[i])->left_in_location == 1)
			buf_printf(out, " 0x%" PRIx64,
				   stacks_frame(stacks, stack.frames[i])->location->address);
	for (size_t i = 0; i < stack.depth; i++) {
		const struct named_frame *named = stacks_frame(stacks, stack.frames[i]);

		buf_printf(out, "\n#\t0x%" PRIx64 "\t", named->location->address);
		text_put_printable(out, stacks_name(stacks, named->name)->text);
		if (!named->frame->file)
			continue;
		buf_put_byte(out, '\t');
		text_put_printable(out, named->frame->file);
		buf_printf(out, ":%" PRId64, MAX(named->frame->line, 0));
	}
	buf_put_text(out, "\n\n");
	report_flush(report);
}

int scrape_report_text(struct report *report)
{
	const struct scrape *scrape = report->argument;
	struct buf ranked = {0};
	struct scope scope;
	struct sums sums;

	scope_open(&scope, report, &report->request->filter);
	sums_collect(&sums, &scope, keys_within(&scope, GROUP_STACK), DETAIL_NONE, NULL);
	sums_rank(&sums, scrape->default_type, 0, &ranked);
	buf_put_text(&report->body, "heap profile: ");
	put_counts(&report->body, &sums.total.figures);
	/* This word tells pprof that the figures need no scaling for sampling. */
	buf_put_text(&report->body, " heapprofile\n");
	for (size_t i = 0; i < BUF_COUNT(&ranked, struct sum *); i++)
		put_record(report, BUF_ITEMS(&ranked, struct sum *)[i]);
	buf_free(&ranked);
	sums_free(&sums);
	scope_close(&scope);
	report->content_type = "text/plain; charset=utf-8";
	report->result = json_object();
	return 0;
}

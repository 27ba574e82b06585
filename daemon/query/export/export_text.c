/* The layouts of LLVM's runtime with print_text=1. What is unknown is written "?". */
#include <inttypes.h>

#include "daemon/query/export/export.h"
#include "proto/base/text.h"

/* Each "%" takes the next value, and each "&" the mean of the next. */
#define FULL_LAYOUT                                                            \
	"Memory allocation stack id = %\n"                                     \
	"\talloc_count %, size (ave/min/max) & / % / %\n"                      \
	"\taccess_count (ave/min/max): & / % / %\n"                            \
	"\tlifetime (ave/min/max): & / % / %\n"                                \
	"\tnum migrated: %, num lifetime overlaps: %, num same alloc cpu: %, " \
	"num same dealloc_cpu: %\n"
#define TERSE_LAYOUT "MIB:%/%/&/%/%/&/%/%/&/%/%/%/%/%/%\n"

static void put_mean(struct buf *out, int64_t total, int64_t count)
{
	buf_printf(out, "%" PRId64 ".%02d", total / count,
		   (int)((__int128)(total % count) * 100 / count));
}

static void put_mib(struct buf *out, const char *layout, int64_t id, const struct mib *mib)
{
	const int64_t values[] = {id,
				  mib->AllocCount,
				  mib->TotalSize,
				  mib->MinSize,
				  mib->MaxSize,
				  mib->TotalAccessCount,
				  mib->MinAccessCount,
				  mib->MaxAccessCount,
				  mib->TotalLifetime,
				  mib->MinLifetime,
				  mib->MaxLifetime,
				  mib->NumMigratedCpu,
				  mib->NumLifetimeOverlaps,
				  mib->NumSameAllocCpu,
				  mib->NumSameDeallocCpu};

	for (size_t next = 0; *layout; layout++) {
		int64_t value;

		if ((*layout != '%' && *layout != '&') || next == COUNT_OF(values)) {
			buf_put_byte(out, (uint8_t)*layout);
			continue;
		}
		value = values[next++];
		if (value == UNKNOWN || (*layout == '&' && mib->AllocCount <= 0))
			buf_put_byte(out, '?');
		else if (*layout == '&')
			put_mean(out, value, mib->AllocCount);
		else
			buf_printf(out, "%" PRId64, value);
	}
}

static void put_histogram(struct buf *out, const struct mib *mib)
{
	buf_printf(out, "AccessCountHistogram[%zu]: ", mib->buckets);
	for (size_t i = 0; i < mib->buckets; i++)
		buf_printf(out, "%" PRId64 " ", mib->histogram[i]);
	buf_put_byte(out, '\n');
}

static void put_frame(struct buf *out, const struct stored_location *location,
		      const struct frame *frame)
{
	buf_printf(out, " 0x%" PRIx64 " %s", location->address, frame->function ? "in " : "");
	text_put_printable(out, frame->function ? frame->function : "");
	buf_put_byte(out, ' ');
	if (frame->file) {
		text_put_printable(out, frame->file);
		if (frame->line != UNKNOWN)
			buf_printf(out, ":%" PRId64, frame->line);
		if (frame->line != UNKNOWN && frame->column != UNKNOWN)
			buf_printf(out, ":%" PRId64, frame->column);
	} else if (location->module) {
		buf_put_byte(out, '(');
		text_put_printable(out, location->module->name);
		buf_printf(out, "+0x%" PRIx64 ") (BuildId: %s)", location->address,
			   location->module->build_id);
	} else {
		buf_put_text(out, "(<unknown module>)");
	}
	buf_put_byte(out, '\n');
}

static void put_stack(struct report *report, int64_t id, int64_t handle)
{
	struct stored_context context;
	size_t number = 0;

	reader_context(report->reader, handle, &context);
	buf_printf(&report->body, "Stack for id %" PRId64 ":\n", id);
	for (size_t level = 0; level < context.depth; level++) {
		const struct stored_location *location =
			reader_location(report->reader, context.locations[level]);

		for (size_t i = 0; i < location->count; i++) {
			buf_printf(&report->body, "    #%zu", number++);
			put_frame(&report->body, location, &location->frames[i]);
		}
	}
	buf_put_byte(&report->body, '\n');
}

static void write_text(struct llvm_export *export)
{
	struct report *report = export->report;
	bool terse = report->request->terse;
	struct buf contexts = {0};
	const struct full_row *row;

	buf_put_text(&report->body, terse ? "" : "Recorded MIBs (incl. live on exit):\n");
	for (size_t i = 0; (row = full_rows_at(&export->rows, i)); i++) {
		if (mib_is_empty(&row->mib)) {
			llvm_export_omit(export, OMITTED_NO_BLOCKS,
					 row->sum.figures.allocated.bytes);
			continue;
		}
		llvm_export_count(export, &row->mib);
		put_mib(&report->body, terse ? TERSE_LAYOUT : FULL_LAYOUT,
			export->exported.contexts, &row->mib);
		if (!terse)
			put_histogram(&report->body, &row->mib);
		buf_put(&contexts, &row->sum.context, sizeof row->sum.context);
		report_flush(report);
	}
	report->body.failed |= contexts.failed;
	for (size_t i = 0; i < BUF_COUNT(&contexts, int64_t) && !reader_failed(report->reader);
	     i++) {
		put_stack(report, (int64_t)i + 1, BUF_ITEMS(&contexts, int64_t)[i]);
		report_flush(report);
	}
	buf_free(&contexts);
}

EXPORT_FORMAT(text) = {"text", "text/plain; charset=utf-8", .write_mibs = write_text};

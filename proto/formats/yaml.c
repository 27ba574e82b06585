#include "proto/formats/yaml.h"

#include <inttypes.h>

#include "proto/formats/narrow.h"

static void put_frames(struct buf *out, const struct heap_records *records,
		       const struct heap_site *site)
{
	for (size_t i = 0; i < site->depth; i++) {
		struct heap_frame frame = heap_site_frame(records, site, i);

		buf_printf(out,
			   "          - { Function: 0x%016" PRIx64 ", LineOffset: %" PRIu32
			   ", Column: %" PRIu32 ", IsInlineFrame: %s }\n",
			   frame.place.function, frame.place.line_offset, frame.place.column,
			   frame.inlined ? "true" : "false");
	}
}

/* Timestamps and CPU numbers mean nothing across processes, so they are left out. */
static void put_mib(struct buf *out, const struct mib *mib)
{
	struct narrow_mib narrow = narrow_mib(mib);

	buf_put_text(out, "        MemInfoBlock:\n");
	for (size_t i = 0; i < MIB_FIELD_COUNT; i++)
		if (mib->field[i] != UNKNOWN && mib_fields[i].rule != MIB_LATEST &&
		    mib_fields[i].rule != MIB_FIRST)
			buf_printf(out, "          %s: %" PRIu64 "\n", mib_fields[i].name,
				   narrow.field[i]);
}

void yaml_write(struct buf *out, const struct heap_records *records, void (*flush)(void *),
		void *argument)
{
	struct heap_record record = {0};

	buf_put_text(out, "---\nHeapProfileRecords:\n");
	while (heap_records_next(records, &record)) {
		buf_printf(out, "  - GUID: 0x%016" PRIx64 "\n", record.function);
		for (size_t i = 0; i < record.allocation_count; i++) {
			buf_printf(out, "%s      - Callstack:\n", i ? "" : "    AllocSites:\n");
			put_frames(out, records, &record.sites[i]);
			put_mib(out, record.sites[i].mib);
			flush(argument);
		}
		for (size_t i = 0; i < record.call_count; i++) {
			buf_printf(out, "%s      - Frames:\n", i ? "" : "    CallSites:\n");
			put_frames(out, records, &record.sites[record.allocation_count + i]);
			flush(argument);
		}
	}
	buf_put_text(out, "...\n");
}

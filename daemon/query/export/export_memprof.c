/* The profile for clang, indexed or as YAML. */
#include "daemon/query/export/export.h"
#include "proto/formats/indexed.h"
#include "proto/formats/yaml.h"

/* A location's frames within `converted`; none if clang has no use for it. */
struct converted_location {
	int64_t key;
	size_t first, count;
};

struct conversion {
	struct llvm_export *export;
	struct table locations;
	struct buf converted, stack; /* struct heap_frame */
	bool has_declaration_lines;
};

/*
 * Leave out system libraries: they are not rebuilt with the profile, and not all hosts have their
 * symbols.
 */
static bool is_of_use(struct llvm_export *export, const struct stored_location *location)
{
	const struct exported_module *module = llvm_export_module(export, location);

	for (size_t i = 0; i < location->count; i++)
		if (!location->frames[i].linkage_name)
			return false;
	return location->has_debug_info && module &&
	       (module->is_program || !module->key->is_system);
}

static void convert(struct conversion *conversion, struct converted_location *converted)
{
	const struct stored_location *location =
		reader_location(conversion->export->report->reader, converted->key);

	converted->first = BUF_COUNT(&conversion->converted, struct heap_frame);
	converted->count = is_of_use(conversion->export, location) ? location->count : 0;
	for (size_t i = 0; i < converted->count; i++) {
		const struct frame *stored = &location->frames[i];
		struct heap_frame frame = {
			source_place_of(function_guid(slice_of_text(stored->linkage_name)), stored),
			i + 1 < location->count};

		conversion->has_declaration_lines |= stored->declaration_line != UNKNOWN;
		buf_put(&conversion->converted, &frame, sizeof frame);
	}
}

static bool read_stack(struct conversion *conversion, int64_t handle)
{
	struct stored_context context;

	reader_context(conversion->export->report->reader, handle, &context);
	buf_truncate(&conversion->stack, 0);
	for (size_t i = 0; i < context.depth; i++) {
		bool added;
		struct converted_location *location =
			table_insert(&conversion->locations, &context.locations[i], &added);

		if (location && added)
			convert(conversion, location);
		if (!location || conversion->converted.failed)
			return false;
		if (location->count)
			buf_put(&conversion->stack,
				BUF_ITEMS(&conversion->converted, struct heap_frame) +
					location->first,
				location->count * sizeof(struct heap_frame));
	}
	return !conversion->stack.failed;
}

static void collect(struct llvm_export *export, struct heap_records *records)
{
	struct conversion conversion = {
		export, TABLE_OF(struct converted_location), {0}, {0}, false};
	const struct full_row *row;

	for (size_t i = 0; (row = full_rows_at(&export->rows, i)); i++) {
		const struct mib *mib = llvm_export_measured(export, row);

		if (!mib)
			continue;
		if (!read_stack(&conversion, row->sum.context))
			records->failed = true;
		else if (!conversion.stack.size)
			llvm_export_omit(export, OMITTED_NO_SOURCE, mib->TotalSize);
		else
			heap_records_add(records, BUF_ITEMS(&conversion.stack, struct heap_frame),
					 BUF_COUNT(&conversion.stack, struct heap_frame), mib);
	}
	if (!conversion.has_declaration_lines)
		llvm_export_warn(
			export,
			"the debug information has no declaration lines, so clang will "
			"match nothing; add -fdebug-info-for-profiling to -gmlt, or use -g");
	table_free(&conversion.locations);
	buf_free(&conversion.converted);
	buf_free(&conversion.stack);
}

static void flush(void *report)
{
	report_flush(report);
}

static void write_records(struct llvm_export *export)
{
	struct heap_records records = heap_records_new();

	records.allows_any_inlining = export->report->request->any_inlining;
	export->needs_symbols = true;
	collect(export, &records);
	heap_records_sort(&records);
	TABLE_FOREACH (struct heap_context, context, &records.contexts)
		llvm_export_count(export, &context->mib);
	if (records.failed)
		reader_out_of_memory(export->report->reader);
	else if (strcmp(export->report->request->format, "yaml") == 0)
		yaml_write(&export->report->body, &records, flush, export->report);
	else
		indexed_write(&export->report->body, &records);
	heap_records_free(&records);
}

EXPORT_FORMAT(memprof) = {"memprof", "application/octet-stream", .write_mibs = write_records};

EXPORT_FORMAT(yaml) = {"yaml", "application/yaml", .write_mibs = write_records};

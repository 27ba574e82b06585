/* A raw profile, as if from one process that had loaded every module. */
#include <stdlib.h>

#include "daemon/query/export/export.h"
#include "proto/formats/raw.h"

/* Each module gets an address range of this size. */
#define MODULE_SPAN ((uint64_t)1 << 40)
/* An address in no module. It also starts each stack, where LLVM expects its own malloc. */
#define NOWHERE 1

static uint64_t bias_of(const struct llvm_export *export, const struct exported_module *module)
{
	return (table_index(&export->modules, module) + 1) * MODULE_SPAN;
}

static void put_entry(struct llvm_export *export, struct raw_writer *writer, int64_t handle,
		      const struct mib *mib)
{
	struct reader *reader = export->report->reader;
	uint64_t pcs[1 + WIRE_MAX_DEPTH] = {NOWHERE};
	struct stored_context context;

	reader_context(reader, handle, &context);
	for (size_t i = 0; i < context.depth; i++) {
		const struct stored_location *location =
			reader_location(reader, context.locations[i]);
		const struct exported_module *module =
			location->address < MODULE_SPAN - 1 ? llvm_export_module(export, location)
							    : NULL;

		pcs[1 + i] = module ? bias_of(export, module) + location->address : NOWHERE;
	}
	raw_put_entry(writer, mib, pcs, 1 + context.depth);
	llvm_export_count(export, mib);
}

/* llvm-profdata takes a segment's start for that of the file's code. Returns how many it wrote. */
static size_t put_segments(struct llvm_export *export, struct raw_writer *writer, bool programs)
{
	size_t count = 0;

	TABLE_FOREACH (struct exported_module, module, &export->modules) {
		uint64_t bias = bias_of(export, module), start = module->lowest;

		if (module->is_program != programs)
			continue;
		if (module->key->code_address != UNKNOWN)
			start = MIN(start, (uint64_t)module->key->code_address);
		/* Without that address, llvm-profdata would look up the wrong ones. */
		raw_put_segment(writer, &(struct raw_segment){
						bias + start, bias + module->highest + 1, bias,
						module->key->code_address == UNKNOWN
							? (struct build_id){0}
							: build_id_of_hex(module->key->build_id)});
		if (module->key->code_address == UNKNOWN && programs && !count)
			llvm_export_warn(
				export,
				"the daemon lacks the program's file, so llvm-profdata cannot "
				"resolve this; use 'memprofctl symbols add' and export again");
		count++;
	}
	return count;
}

static void write_raw(struct llvm_export *export)
{
	struct raw_writer writer = {0};
	const struct full_row *row;

	for (size_t i = 0; (row = full_rows_at(&export->rows, i)); i++) {
		const struct mib *mib = llvm_export_measured(export, row);

		if (mib)
			put_entry(export, &writer, row->sum.context, mib);
	}
	if (put_segments(export, &writer, true) > 1)
		llvm_export_warn(export,
				 "it holds several programs, and llvm-profdata resolves only one; "
				 "choose one with --build");
	put_segments(export, &writer, false);
	raw_finish(&writer, &export->report->body);
}

EXPORT_FORMAT(raw) = {"raw", "application/octet-stream", .write_mibs = write_raw};

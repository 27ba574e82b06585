#include "daemon/query/export/llvm_export.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "daemon/query/engine/empty.h"
#include "daemon/query/engine/idle.h"
#include "daemon/query/engine/json.h"
#include "daemon/query/engine/sides.h"

static const struct {
	const char *reason, *hint;
} omissions[OMISSION_COUNT] = {
	{"no block was freed or held within the range", "widen the time range"},
	{"no access counts, without which they would look cold",
	 "profile a build made with 'memprofctl flags', or import raw profiles of LLVM 16 or later; for profiles of 'run --idle', give --from-idle"},
	{"no idle time was measured", "run the program under 'memprofctl run --idle'"},
	{"no frame has debug information",
	 "give the daemon the unstripped binary with 'memprofctl symbols add'"},
};

static void add_to(struct export_amount *amount, int64_t bytes)
{
	amount->contexts++;
	amount->bytes = saturating_add(amount->bytes, MAX(bytes, 0));
}

void llvm_export_count(struct llvm_export *export, const struct mib *mib)
{
	add_to(&export->exported, mib->TotalSize);
	if (mib_classify(mib, &export->report->request->thresholds) == CLASS_COLD)
		add_to(&export->cold, mib->TotalSize);
}

void llvm_export_omit(struct llvm_export *export, enum omission why, int64_t bytes)
{
	add_to(&export->omitted[why], bytes);
}

void llvm_export_warn(struct llvm_export *export, const char *warning)
{
	json_array_append_new(export->warnings, json_string(warning));
}

const struct mib *llvm_export_measured(struct llvm_export *export, const struct full_row *row)
{
	int64_t bytes = row->mib.TotalSize == UNKNOWN ? row->sum.figures.allocated.bytes
						      : row->mib.TotalSize;

	if (export->report->request->from_idle && !mib_is_empty(&row->mib)) {
		const struct mib *derived = from_idle_derive(&export->idle, row);

		if (!derived)
			llvm_export_omit(export, OMITTED_NO_IDLE_TIME, bytes);
		return derived;
	}
	if (mib_is_empty(&row->mib))
		llvm_export_omit(export, OMITTED_NO_BLOCKS, row->sum.figures.allocated.bytes);
	else if (row->mib.AllocCount != row->measured.AllocCount)
		llvm_export_omit(export, OMITTED_NO_ACCESSES, bytes - row->measured.TotalSize);
	return mib_is_empty(&row->measured) ? NULL : &row->measured;
}

static bool any_series(const struct llvm_export *export, const char *build_id, bool with_histograms)
{
	const struct series *all = BUF_ITEMS(&export->series, struct series);

	for (size_t i = 0; i < BUF_COUNT(&export->series, struct series); i++)
		if ((!build_id || strcmp(all[i].build_id, build_id) == 0) &&
		    (!with_histograms || all[i].histograms))
			return true;
	return false;
}

const struct exported_module *llvm_export_module(struct llvm_export *export,
						 const struct stored_location *location)
{
	struct reader *reader = export->report->reader;
	struct exported_module *module;
	bool added;

	if (!location->module ||
	    !(module = reader_allocated(reader,
					table_insert(&export->modules, &location->module, &added))))
		return NULL;
	if (added) {
		module->is_program = any_series(export, location->module->build_id, false);
		module->lowest = location->address;
	}
	module->lowest = MIN(module->lowest, location->address);
	module->highest = MAX(module->highest, location->address);
	return module;
}

static int by_id(const void *left, const void *right)
{
	return strcmp((*(struct sum *const *)left)->name, (*(struct sum *const *)right)->name);
}

static void list_by_id(struct full_rows *rows)
{
	TABLE_FOREACH (struct sum, sum, &rows->sums->rows) {
		sums_name(rows->sums, sum);
		full_rows_list(rows, sum);
	}
	if (rows->listed.size && !reader_failed(rows->sums->scope->report->reader))
		qsort(rows->listed.data, full_rows_count(rows), sizeof(struct sum *), by_id);
}

static json_t *amount_to_json(const struct export_amount *amount, const char *reason)
{
	return json_pack("{sI sI ss*}", "contexts", (json_int_t)amount->contexts, "bytes",
			 (json_int_t)amount->bytes, "reason", reason);
}

static void describe_derivation(struct llvm_export *export, json_t *summary)
{
	json_object_set_new(summary, "source", json_string("idle"));
	json_object_set_new(summary, "idle_for",
			    json_integer(idle_for_ms(export->report->request)));
	llvm_export_warn(
		export,
		"the access figures of this profile are derived from idle time, not counted, and the lifetimes of its cold contexts are raised to clang's threshold; use it only for hints");
	if (export->idle.undersampled)
		json_array_append_new(
			export->warnings,
			json_sprintf(
				"%" PRId64
				" more would be cold with %d samples each; profile for longer, or with a smaller --sample",
				export->idle.undersampled, FROM_IDLE_LEAST_SAMPLES));
}

static json_t *summary_to_json(struct llvm_export *export)
{
	json_t *summary = amount_to_json(&export->exported, NULL), *left_out = json_array();
	json_t *general = warnings_to_json(export->report, export->rows.sums->scope->dropped);

	for (size_t i = 0; i < OMISSION_COUNT; i++)
		if (export->omitted[i].contexts)
			json_array_append_new(
				left_out, amount_to_json(&export->omitted[i], omissions[i].reason));
	if (export->report->request->from_idle)
		describe_derivation(export, summary);
	else if (any_series(export, NULL, true))
		llvm_export_warn(export,
				 "histogram builds stop counting at 255 accesses to each 8 bytes "
				 "of a block, so their contexts can look colder than they are");
	json_array_extend(export->warnings, general);
	json_decref(general);
	json_object_set_new(summary, "cold", amount_to_json(&export->cold, NULL));
	json_object_set_new(summary, "left_out", left_out);
	json_object_set(summary, "warnings", export->warnings);
	return summary;
}

static int refuse_empty(const struct llvm_export *export)
{
	struct report *report = export->report;

	for (size_t i = OMISSION_COUNT; i--;) {
		if (!export->omitted[i].contexts)
			continue;
		problem_describe(report->problem,
				 "nothing to export: in the contexts that match, %s%s",
				 i == OMITTED_NO_ACCESSES ? "there are " : "", omissions[i].reason);
		problem_hint(report->problem, "%s", omissions[i].hint);
		return -ENOENT;
	}
	return empty_refuse_export(report);
}

int llvm_export_run(struct report *report, void (*write)(struct llvm_export *export))
{
	struct scope scope;
	struct sums sums;
	struct llvm_export export = {
		report, {.sums = &sums}, .modules = TABLE_OF(struct exported_module)};
	int rc = 0;

	export.warnings = json_array();
	side_open(&scope, report);
	reader_series(report->reader, &scope.filter, &export.series);
	sums_collect(&sums, &scope, keys_within(&scope, GROUP_STACK), DETAIL_NONE, NULL);
	list_by_id(&export.rows);
	if (report->request->from_idle)
		from_idle_read(&export.idle, &sums);
	write(&export);
	if (export.needs_symbols && report->reader->saw_pending) {
		rc = problem_set(report->problem, -EBUSY, "symbols are still being looked up");
		problem_hint(
			report->problem,
			"export again shortly; 'memprofctl status' counts the pending addresses");
	} else if (!export.exported.contexts) {
		rc = refuse_empty(&export);
	} else {
		report->result = summary_to_json(&export);
	}
	json_decref(export.warnings);
	from_idle_free(&export.idle);
	full_rows_free(&export.rows);
	sums_free(&sums);
	scope_close(&scope);
	reader_free_series(&export.series);
	table_free(&export.modules);
	return rc;
}

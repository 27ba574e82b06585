#include "client/ctl/commands/import_summary.h"

#include <stdio.h>

#include "client/ctl/print/human.h"
#include "client/ctl/print/output.h"
#include "proto/import/importer.h"

static bool is_stored_dump(const struct import_result *result)
{
	return result->held.traits && !result->skipped;
}

static bool is_same_process(const struct import_held *a, const struct import_held *b)
{
	return a->layout == b->layout && a->traits == b->traits &&
	       (a->pid == b->pid || a->pid == UNKNOWN || b->pid == UNKNOWN);
}

static bool is_last_dump(const struct import_result *result, const struct import_result *end)
{
	if (!is_stored_dump(result))
		return false;
	for (const struct import_result *later = result + 1; later < end; later++)
		if (is_stored_dump(later) && is_same_process(&result->held, &later->held))
			return false;
	return true;
}

void import_summary_add_dumps(struct import_summary *summary, const struct import_result *results,
			      size_t count)
{
	unsigned some = 0, all = DUMP_ALL_TRAITS;
	struct tally allocated = {.count = summary->allocs, .bytes = summary->alloc_bytes},
		     live = {0};

	for (size_t i = 0; i < count; i++) {
		const struct import_held *held = &results[i].held;

		if (!is_last_dump(&results[i], results + count))
			continue;
		summary->dumped_processes++;
		some |= held->traits;
		all &= held->traits;
		tally_add(&allocated, &held->allocated);
		tally_add(&live, &held->live);
	}
	if (some && all & DUMP_LACKS_ALLOCATED && !allocated.count)
		allocated.count = allocated.bytes = UNKNOWN;
	if (all & DUMP_LACKS_LIVE)
		live.count = live.bytes = UNKNOWN;
	if (some & DUMP_LACKS_COUNTS)
		allocated.count = live.count = UNKNOWN;
	summary->allocs = allocated.count;
	summary->alloc_bytes = allocated.bytes;
	summary->live_objects = live.count;
	summary->live_bytes = live.bytes;
}

static void print_files(const char *title, int64_t count, const char *rest)
{
	printf("%-10s %s file%s%s\n", title, human_count(count).text, count == 1 ? "" : "s", rest);
}

static void print_blocks(const char *title, int64_t bytes, int64_t count)
{
	printf("%-10s %s", title, human_bytes(bytes).text);
	if (count != UNKNOWN)
		printf(" in %s block%s", human_count(count).text, count == 1 ? "" : "s");
}

void import_summary_print(const struct import_summary *summary)
{
	print_files("Imported", summary->imported, "");
	if (summary->allocs > 0 || summary->alloc_bytes > 0) {
		print_blocks("Allocated", summary->alloc_bytes, summary->allocs);
		putchar('\n');
	}
	if (summary->live_bytes != UNKNOWN) {
		print_blocks("Live", summary->live_bytes, summary->live_objects);
		printf(", at the last dump of %s process%s\n",
		       human_count(summary->dumped_processes).text,
		       summary->dumped_processes == 1 ? "" : "es");
	}
	if (summary->checks)
		printf("%-10s %s; see 'memprofctl sanstats'\n", "Checks",
		       human_count(summary->checks).text);
	if (summary->already_imported)
		print_files("Skipped", summary->already_imported, ", already imported");
	if (summary->superseded)
		print_files("Skipped", summary->superseded, ", older than a stored dump");
	if (summary->failed)
		print_files("Failed", summary->failed, "");
}

static json_t *figure(int64_t value)
{
	return value == UNKNOWN ? json_null() : json_integer(value);
}

void import_summary_print_json(const struct import_summary *summary)
{
	json_t *object =
		json_pack("{so so so so so so}", "imported", figure(summary->imported),
			  "already_imported", figure(summary->already_imported), "failed",
			  figure(summary->failed), "allocs", figure(summary->allocs), "alloc_bytes",
			  figure(summary->alloc_bytes), "checks", figure(summary->checks));

	if (summary->dumped_processes || summary->superseded)
		json_object_update_new(object,
				       json_pack("{so so so so}", "superseded",
						 figure(summary->superseded), "processes",
						 figure(summary->dumped_processes), "live_objects",
						 figure(summary->live_objects), "live_bytes",
						 figure(summary->live_bytes)));
	print_json(object);
	json_decref(object);
}

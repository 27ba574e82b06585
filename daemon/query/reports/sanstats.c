/* Sanitizer statistics, summed by module, address and kind. */
#include <inttypes.h>
#include <stdlib.h>

#include "daemon/query/engine/empty.h"
#include "daemon/query/engine/json.h"
#include "proto/formats/sanstats.h"

struct site {
	struct site_key {
		uint64_t context_id; /* the same for every user */
		int64_t kind;
	} key;
	int64_t location, count;
};

struct summing {
	struct reader *reader;
	struct table sites;
	int64_t total;
};

static void add_checks(void *argument, int64_t handle, const struct checks *checks)
{
	struct summing *summing = argument;
	struct stored_context context;
	struct site *site;

	reader_context(summing->reader, handle, &context);
	site = table_insert(&summing->sites,
			    &(struct site_key){strtoull(context.id, NULL, 16), checks->kind}, NULL);
	if (!reader_allocated(summing->reader, site))
		return;
	site->location = context.depth ? context.locations[0] : 0;
	site->count = saturating_add(site->count, checks->count);
	summing->total = saturating_add(summing->total, checks->count);
}

static int by_count(const void *left, const void *right, void *unused UNUSED)
{
	const struct site *a = left, *b = right;

	return a->count != b->count ? ORDER(b->count, a->count)
				    : memcmp(&a->key, &b->key, sizeof a->key);
}

static json_t *site_to_json(struct reader *reader, const struct site *site)
{
	const struct stored_location *location = reader_location(reader, site->location);
	const struct stored_module *module = location->module;
	const struct frame *frame = &location->frames[0];

	return json_pack("{sI ss ss? ss? ss? so ss? ss? so}", "count", (json_int_t)site->count,
			 "kind", sanstats_kind_name(site->key.kind), "function", frame->function,
			 "linkage_name", frame->linkage_name, "file", frame->file, "line",
			 optional_to_json(frame->line), "module", module ? module->name : NULL,
			 "build_id", module ? module->build_id : NULL, "address",
			 json_sprintf("0x%" PRIx64, location->address));
}

static int report_sanstats(struct report *report)
{
	struct summing summing = {report->reader, TABLE_OF(struct site), 0};
	const struct request *request = report->request;
	struct scope scope;
	size_t count;

	scope_find(&scope, report, &request->filter);
	if (scope.has_allocated)
		READ(checks, report->reader, series_set_of(&scope.series), &scope.range, add_checks,
		     &summing);
	count = summing.sites.count;
	table_sort(&summing.sites, by_count, NULL);
	for (size_t i = 0; i < rows_shown(report, count); i++)
		rows_put(report, site_to_json(report->reader, table_at(&summing.sites, i)));
	report->result = json_pack(
		"{so s{sI} so}", "range", range_to_json(&scope.range, request->now_ms), "total",
		"count", (json_int_t)summing.total, "warnings", warnings_to_json(report, 0));
	if (!scope.series.size && !filter_is_all(&request->filter))
		empty_add(report, &request->filter);
	else if (!count)
		empty_set(
			report, NULL, "no sanitizer statistics match",
			"import the file that SANITIZER_STATS_PATH names with 'memprofctl import'");
	rows_end(report, count);
	table_free(&summing.sites);
	scope_close(&scope);
	return 0;
}

ROUTE(sanstats) = {"GET", "/v1/sanstats", SANSTATS_TAKES, report_sanstats, NULL};

/* The web page's flame graph, of one profile or of a comparison. */
#include <inttypes.h>
#include <math.h>

#include "daemon/query/engine/comparison.h"
#include "daemon/query/engine/flame_tree.h"
#include "daemon/query/engine/moments.h"

/* About a pixel of a wide window. */
#define FINENESS 1500

static json_t *amounts_to_json(const struct flame_amounts *amounts, bool compares)
{
	json_t *object = json_pack("{so so}", "value", figure_to_json(amounts->value),
				   "standard_error", figure_to_json(sqrt(amounts->variance)));

	if (compares) {
		json_object_set_new(object, "base", figure_to_json(amounts->base));
		json_object_set_new(
			object, "within_error",
			isnan(amounts->variance)
				? json_null()
				: json_boolean(change_is_within_error(
					  amounts->value - amounts->base, amounts->variance)));
	}
	for (enum mib_class each = CLASS_NOTCOLD; !compares && each <= CLASS_HOT; each++)
		if (amounts->by_class[each] > 0)
			json_object_set_new(object, mib_class_name(each),
					    figure_to_json(amounts->by_class[each]));
	return object;
}

static json_t *node_to_json(struct flame_tree *tree, size_t index, bool compares)
{
	const struct flame_node *node = BUF_ITEMS(&tree->nodes, struct flame_node) + index;
	struct stacks *stacks = &tree->report->stacks;
	const char *search = tree->report->request->search;
	json_t *object =
		json_pack("{so si ss ss}", "id", json_sprintf("%016" PRIx64, node->id), "depth",
			  node->depth, "name", stacks_name(stacks, node->name)->text, "label",
			  stacks_label(stacks, node->name));

	json_object_update_new(object, amounts_to_json(&node->amounts, compares));
	if (index < BUF_COUNT(&tree->wholes, struct flame_amounts))
		json_object_set_new(
			object, "whole",
			amounts_to_json(BUF_ITEMS(&tree->wholes, struct flame_amounts) + index,
					compares));
	if (node->amounts.found > 0)
		json_object_update_new(
			object,
			json_pack("{so so sb}", "found", figure_to_json(node->amounts.found),
				  "found_at_site", figure_to_json(node->amounts.found_at_site),
				  "matches",
				  node->depth && stacks_name_has(stacks, node->name, search)));
	return object;
}

static void put_nodes(struct flame_tree *tree, const char *zoom, bool compares)
{
	struct report *report = tree->report;
	bool zoomed = flame_tree_grow(tree, FINENESS, zoom);
	size_t count =
		reader_failed(report->reader) ? 0 : BUF_COUNT(&tree->nodes, struct flame_node);

	for (size_t i = 0; i < count && !reader_failed(report->reader); i++)
		rows_put(report, node_to_json(tree, i, compares));
	report->result = json_pack("{ss ss?}", "by", request_metric(report->request)->name, "zoom",
				   zoomed ? zoom : NULL);
	flame_tree_free(tree);
}

static int report_compared(struct report *report, const char *zoom)
{
	struct flame_tree tree = {report, .reading = STACK_WITHOUT_WRAPPERS};
	struct comparison both;
	int rc = comparison_open(&both, report, NULL);

	if (rc < 0)
		return rc;
	/* If only one side had stacks, they would all look new, or gone. */
	if (!both.target.sums.lacks_stacks && !both.base.sums.lacks_stacks) {
		flame_tree_add(&tree, &both.target.sums, both.metric, both.target.divisor, false);
		flame_tree_add(&tree, &both.base.sums, both.metric, both.base.divisor, true);
	}
	put_nodes(&tree, zoom, true);
	comparison_add_summary(&both);
	rows_end(report, report->rows.count);
	comparison_close(&both);
	return 0;
}

static int report_single(struct report *report, const char *zoom)
{
	const struct metric *metric = request_metric(report->request);
	struct flame_tree tree = {report, .reading = STACK_WITHOUT_WRAPPERS};
	struct scope scope;
	struct sums sums;

	scope_open(&scope, report, &report->request->filter);
	sums_collect(&sums, &scope, keys_within(&scope, GROUP_STACK),
		     scope_has_accesses(&scope) ? DETAIL_TOTALS : detail_for(metric), NULL);
	flame_tree_add(&tree, &sums, metric, 1, false);
	put_nodes(&tree, zoom, false);
	unfreed_suggest(&scope, metric);
	answer_add_summary(&sums, sums.rows.count);
	rows_end(report, report->rows.count);
	sums_free(&sums);
	scope_close(&scope);
	return 0;
}

/* The frames above the zoomed one also tell their whole size, so all stacks are read. */
static int report_flame(struct report *report)
{
	const struct request *asked = report->request;
	struct request unzoomed = *asked;
	int rc;

	unzoomed.zoom = NULL;
	report->request = &unzoomed;
	rc = (request_has_base(asked) ? report_compared : report_single)(report, asked->zoom);
	report->request = asked;
	return rc;
}

ROUTE(flame) = {"GET", "/v1/flame", FLAME_TAKES, report_flame, NULL};

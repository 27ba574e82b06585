/* The web page's flame graph, of one profile or of a comparison. */
#include <inttypes.h>
#include <math.h>

#include "daemon/query/engine/comparison.h"
#include "daemon/query/engine/flame_tree.h"
#include "daemon/query/engine/moments.h"

/* About a pixel of a wide window. */
#define FINENESS 1500

static json_t *node_to_json(struct report *report, const struct flame_node *node, bool compares)
{
	const struct flame_amounts *amounts = &node->amounts;
	json_t *object =
		json_pack("{so si ss so so}", "id", json_sprintf("%016" PRIx64, node->id), "depth",
			  node->depth, "name", stacks_name(&report->stacks, node->name)->text,
			  "value", figure_to_json(amounts->value), "standard_error",
			  figure_to_json(sqrt(amounts->variance)));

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

static void put_nodes(struct flame_tree *tree, bool compares)
{
	struct report *report = tree->report;
	bool zoomed = flame_tree_grow(tree, FINENESS, report->request->zoom);
	size_t count =
		reader_failed(report->reader) ? 0 : BUF_COUNT(&tree->nodes, struct flame_node);

	for (size_t i = 0; i < count; i++)
		rows_put(report,
			 node_to_json(report, &BUF_ITEMS(&tree->nodes, struct flame_node)[i],
				      compares));
	report->result = json_pack("{ss ss?}", "by", request_metric(report->request)->name, "zoom",
				   zoomed ? report->request->zoom : NULL);
	flame_tree_free(tree);
}

static int report_compared(struct report *report)
{
	struct flame_tree tree = {report, .reading = STACK_WITHOUT_WRAPPERS};
	struct comparison both;
	int rc = comparison_open(&both, report, NULL);

	if (rc < 0)
		return rc;
	flame_tree_add(&tree, &both.target.sums, both.metric, both.target.divisor, false);
	flame_tree_add(&tree, &both.base.sums, both.metric, both.base.divisor, true);
	put_nodes(&tree, true);
	comparison_add_summary(&both);
	rows_end(report, report->rows.count);
	comparison_close(&both);
	return 0;
}

static int report_flame(struct report *report)
{
	const struct metric *metric = request_metric(report->request);
	struct flame_tree tree = {report, .reading = STACK_WITHOUT_WRAPPERS};
	struct scope scope;
	struct sums sums;

	if (!filter_is_all(&report->request->base))
		return report_compared(report);
	scope_open(&scope, report, &report->request->filter);
	sums_collect(&sums, &scope, keys_within(&scope, GROUP_STACK),
		     scope_has_accesses(&scope) ? DETAIL_TOTALS : detail_for(metric), NULL);
	flame_tree_add(&tree, &sums, metric, 1, false);
	put_nodes(&tree, false);
	unfreed_suggest(&scope, metric);
	answer_add_summary(&sums, sums.rows.count);
	rows_end(report, report->rows.count);
	sums_free(&sums);
	scope_close(&scope);
	return 0;
}

ROUTE(flame) = {"GET", "/v1/flame", FLAME_TAKES, report_flame, NULL};

#include "daemon/query/engine/flame_tree.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

#define NONE UINT32_MAX

/* One stack: `depth` entries of the tree's `names`, from `first` on, outermost first. */
struct path {
	size_t first;
	uint32_t depth;
	uint32_t next; /* the next path through the node being built */
	double amount, variance;
	enum mib_class class;
	bool is_base, in_view;
};

/* The paths that continue from a node to the same function. It becomes a child node. */
struct branch {
	uint32_t name, first_path;
	double width;
};

struct growing {
	struct flame_tree *tree;
	struct path *paths;
	const uint32_t *names;
	struct branch *by_name; /* scratch; empty between nodes */
	struct buf branches;	/* a stack of the children still to be built */
	double least_width;
};

void flame_tree_add(struct flame_tree *tree, const struct sums *sums, const struct metric *metric,
		    double divisor, bool is_base)
{
	struct stacks *stacks = &tree->report->stacks;

	TABLE_FOREACH (struct sum, sum, &sums->rows) {
		struct measurement measured = metric->read(&sum->figures);
		struct path path = {
			.first = BUF_COUNT(&tree->names, uint32_t),
			.amount = (double)measured.amount / divisor,
			.variance =
				measured.variance < 0 ? NAN : measured.variance / divisor / divisor,
			.class = classified_class(&sum->classified,
						  &tree->report->request->thresholds),
			.is_base = is_base,
		};

		if (path.amount <= 0)
			continue;
		path.depth = stacks_put_names(stacks, sum->context, tree->reading, &tree->names);
		buf_put(&tree->paths, &path, sizeof path);
	}
	if (tree->names.failed || tree->paths.failed)
		reader_out_of_memory(tree->report->reader);
}

static uint64_t child_id(const struct flame_tree *tree, uint64_t id, uint32_t name)
{
	return hash64(&stacks_name(&tree->report->stacks, name)->key, sizeof(struct hash128), id);
}

static bool passes_through(const struct growing *growing, const struct path *path, uint64_t wanted)
{
	uint64_t id = 0;

	for (uint32_t i = 0; i < path->depth && id != wanted; i++)
		id = child_id(growing->tree, id, growing->names[path->first + i]);
	return id == wanted;
}

static void add_amounts(struct flame_amounts *amounts, const struct path *path)
{
	amounts->variance += path->variance;
	if (path->is_base) {
		amounts->base += path->amount;
	} else {
		amounts->value += path->amount;
		amounts->by_class[path->class] += path->amount;
	}
}

/* Adds up the node's paths, and groups them into branches by their next function. */
static void deal(struct growing *growing, struct flame_node *node, uint32_t first_path)
{
	for (uint32_t at = first_path, next; at != NONE; at = next) {
		struct path *path = &growing->paths[at];
		struct branch *branch;

		next = path->next;
		assert(path->depth >= node->depth && path->amount > 0);
		add_amounts(&node->amounts, path);
		if (path->depth == node->depth)
			continue;
		branch = &growing->by_name[growing->names[path->first + node->depth]];
		if (branch->width == 0) {
			*branch =
				(struct branch){growing->names[path->first + node->depth], NONE, 0};
			buf_put(&growing->branches, branch, sizeof *branch);
		}
		path->next = branch->first_path;
		branch->first_path = at;
		branch->width += path->amount;
	}
}

static int by_name(const void *left, const void *right, void *stacks)
{
	return strcmp(stacks_name(stacks, ((const struct branch *)left)->name)->text,
		      stacks_name(stacks, ((const struct branch *)right)->name)->text);
}

/* False if there would be too many nodes. */
static bool add_node(struct growing *growing, struct flame_node node, uint32_t first_path)
{
	size_t start = BUF_COUNT(&growing->branches, struct branch), end = start;
	struct flame_tree *tree = growing->tree;
	bool fits = BUF_COUNT(&tree->nodes, struct flame_node) < FLAME_MAX_NODES;
	struct branch *branches;

	deal(growing, &node, first_path);
	buf_put(&tree->nodes, &node, sizeof node);
	branches = BUF_ITEMS(&growing->branches, struct branch);
	for (size_t i = start; i < BUF_COUNT(&growing->branches, struct branch); i++) {
		struct branch *dealt = &growing->by_name[branches[i].name];

		if (dealt->width >= growing->least_width)
			branches[end++] = *dealt;
		dealt->width = 0;
	}
	growing->branches.size = end * sizeof *branches;
	if (end > start)
		qsort_r(branches + start, end - start, sizeof *branches, by_name,
			&tree->report->stacks);
	for (size_t i = start; fits && i < end; i++) {
		struct branch branch = BUF_ITEMS(&growing->branches, struct branch)[i];
		struct flame_node child = {child_id(tree, node.id, branch.name), branch.name,
					   .depth = node.depth + 1};

		fits = add_node(growing, child, branch.first_path);
	}
	growing->branches.size = start * sizeof *branches;
	return fits;
}

/* Marks the paths that pass through a node, and returns their total amount. */
static double choose_paths(struct growing *growing, size_t count, uint64_t id)
{
	double width = 0;

	for (struct path *path = growing->paths; path < growing->paths + count; path++)
		if ((path->in_view = passes_through(growing, path, id)))
			width += path->amount;
	return width;
}

static uint32_t link_paths(struct growing *growing, size_t count)
{
	uint32_t first = NONE;

	for (size_t i = count; i--;) {
		if (!growing->paths[i].in_view)
			continue;
		growing->paths[i].next = first;
		first = (uint32_t)i;
	}
	return first;
}

bool flame_tree_grow(struct flame_tree *tree, double fineness, const char *zoom)
{
	struct growing growing = {tree, BUF_ITEMS(&tree->paths, struct path),
				  .names = BUF_ITEMS(&tree->names, uint32_t)};
	struct flame_node root = {.name = stacks_intern(&tree->report->stacks, "all")};
	size_t count = BUF_COUNT(&tree->paths, struct path);
	struct reader *reader = tree->report->reader;
	double width;
	bool zoomed;

	if (!count || reader_failed(reader) ||
	    !(growing.by_name = reader_allocated(
		      reader, calloc(tree->report->stacks.names.count, sizeof(struct branch)))))
		return false;
	width = zoom ? choose_paths(&growing, count, strtoull(zoom, NULL, 16)) : 0;
	zoomed = width > 0;
	growing.least_width = (zoomed ? width : choose_paths(&growing, count, root.id)) / fineness;
	while (!add_node(&growing, root, link_paths(&growing, count))) {
		growing.least_width *= 2;
		tree->nodes.size = 0;
	}
	if (tree->nodes.failed || growing.branches.failed)
		reader_out_of_memory(reader);
	free(growing.by_name);
	buf_free(&growing.branches);
	return zoomed;
}

void flame_tree_free(struct flame_tree *tree)
{
	buf_free(&tree->paths);
	buf_free(&tree->names);
	buf_free(&tree->nodes);
}

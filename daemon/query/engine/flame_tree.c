#include "daemon/query/engine/flame_tree.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

#define NONE UINT32_MAX
/* The id of the root. Those of the other nodes follow from it, so the two graphs share none. */
#define ROOT_ID(is_inverted) ((uint64_t)(is_inverted))

/* One stack: `depth` entries of the tree's `names`, from `first` on, outermost first. */
struct path {
	size_t first;
	uint32_t depth;
	uint32_t next; /* the next path through the node being built */
	double amount, variance;
	enum mib_class class;
	bool is_base, in_view, is_found, is_found_at_site;
};

/* The paths that continue from a node to the same function. It becomes a child node. */
struct branch {
	uint32_t name, first_path;
	double width;
};

struct growing {
	struct flame_tree *tree;
	struct path *paths;
	bool is_inverted;
	struct branch *by_name; /* scratch; empty between nodes */
	struct buf branches;	/* a stack of the children still to be built */
	double least_width;
};

bool flame_stack_has(struct stacks *stacks, struct flame_stack stack, const char *text)
{
	for (uint32_t i = 0; i < stack.depth; i++)
		if (stacks_name_has(stacks, stack.names[i], text))
			return true;
	return false;
}

static struct flame_stack stack_of(const struct flame_tree *tree, const struct path *path)
{
	return (struct flame_stack){BUF_ITEMS(&tree->names, uint32_t) + path->first, path->depth};
}

static void search_path(struct flame_tree *tree, struct path *path, const char *text)
{
	struct stacks *stacks = &tree->report->stacks;
	struct flame_stack stack = stack_of(tree, path);

	path->is_found = flame_stack_has(stacks, stack, text);
	path->is_found_at_site =
		path->is_found && stacks_name_has(stacks, stack.names[stack.depth - 1], text);
}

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
		if (tree->report->request->search && !tree->names.failed)
			search_path(tree, &path, tree->report->request->search);
		buf_put(&tree->paths, &path, sizeof path);
	}
	if (tree->names.failed || tree->paths.failed)
		reader_out_of_memory(tree->report->reader);
}

static uint64_t child_id(const struct stacks *stacks, uint64_t id, uint32_t name)
{
	return hash64(&stacks_name(stacks, name)->key, sizeof(struct hash128), id);
}

/* The name that follows a node of this depth. */
static uint32_t name_at(struct flame_stack stack, uint32_t depth, bool is_inverted)
{
	return stack.names[is_inverted ? stack.depth - 1 - depth : depth];
}

/* The depth of the node with this id; NONE if the stack does not go through it. */
static uint32_t depth_of(const struct stacks *stacks, struct flame_stack stack, bool is_inverted,
			 uint64_t wanted)
{
	uint64_t id = ROOT_ID(is_inverted);
	uint32_t depth = 0;

	for (; depth < stack.depth && id != wanted; depth++)
		id = child_id(stacks, id, name_at(stack, depth, is_inverted));
	return id == wanted ? depth : NONE;
}

static uint32_t depth_in_tree(const struct growing *growing, const struct path *path, uint64_t id)
{
	return depth_of(&growing->tree->report->stacks, stack_of(growing->tree, path),
			growing->is_inverted, id);
}

bool flame_stack_passes(const struct stacks *stacks, struct flame_stack stack, const char *id)
{
	uint64_t wanted = strtoull(id, NULL, 16);

	return depth_of(stacks, stack, false, wanted) != NONE ||
	       depth_of(stacks, stack, true, wanted) != NONE;
}

static void add_amounts(struct flame_amounts *amounts, const struct path *path)
{
	amounts->variance += path->variance;
	amounts->found += path->is_found ? path->amount : 0;
	amounts->found_at_site += path->is_found_at_site ? path->amount : 0;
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
		uint32_t name;

		next = path->next;
		assert(path->depth >= node->depth && path->amount > 0);
		add_amounts(&node->amounts, path);
		if (path->depth == node->depth)
			continue;
		name = name_at(stack_of(growing->tree, path), node->depth, growing->is_inverted);
		branch = &growing->by_name[name];
		if (branch->width == 0) {
			*branch = (struct branch){name, NONE, 0};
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
		struct flame_node child = {child_id(&tree->report->stacks, node.id, branch.name),
					   branch.name, .depth = node.depth + 1};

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
		if ((path->in_view = depth_in_tree(growing, path, id) != NONE))
			width += path->amount;
	return width;
}

/* Call it once choose_paths has found a path through the node. */
static void add_wholes(struct growing *growing, size_t count, uint64_t id)
{
	struct flame_tree *tree = growing->tree;
	const struct path *chosen = growing->paths;
	struct flame_stack way;

	while (!chosen->in_view)
		chosen++;
	way = stack_of(tree, chosen);
	for (uint32_t depth = depth_in_tree(growing, chosen, id); depth--;)
		buf_put(&tree->wholes, &(struct flame_amounts){0}, sizeof(struct flame_amounts));
	for (const struct path *path = growing->paths; path < growing->paths + count; path++) {
		for (uint32_t i = 0; i < BUF_COUNT(&tree->wholes, struct flame_amounts); i++) {
			add_amounts(BUF_ITEMS(&tree->wholes, struct flame_amounts) + i, path);
			if (i == path->depth ||
			    name_at(stack_of(tree, path), i, growing->is_inverted) !=
				    name_at(way, i, growing->is_inverted))
				break;
		}
	}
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
				  .is_inverted = tree->report->request->inverted};
	struct flame_node root = {ROOT_ID(growing.is_inverted),
				  .name = stacks_intern(&tree->report->stacks, "all")};
	size_t count = BUF_COUNT(&tree->paths, struct path);
	struct reader *reader = tree->report->reader;
	double width;
	bool zoomed;

	if (!count || reader_failed(reader) ||
	    !(growing.by_name = reader_allocated(
		      reader, calloc(tree->report->stacks.names.count, sizeof(struct branch)))))
		return false;
	width = zoom ? choose_paths(&growing, count, strtoull(zoom, NULL, 16)) : 0;
	zoomed = zoom && width > 0;
	if (zoomed)
		add_wholes(&growing, count, strtoull(zoom, NULL, 16));
	growing.least_width = (zoomed ? width : choose_paths(&growing, count, root.id)) / fineness;
	while (!add_node(&growing, root, link_paths(&growing, count))) {
		growing.least_width *= 2;
		tree->nodes.size = 0;
	}
	if (tree->nodes.failed || tree->wholes.failed || growing.branches.failed)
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
	buf_free(&tree->wholes);
}

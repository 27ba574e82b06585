/* A flame graph: stacks merged by function name, without the nodes too narrow to see. */
#pragma once

#include "daemon/query/engine/sums.h"

#define FLAME_MAX_NODES 20000

struct flame_amounts {
	double value, base;
	double variance;		/* of their difference; NAN if it is not known */
	double by_class[CLASS_HOT + 1]; /* the value, split by class */
	/* Of both sides: the stacks in which the search finds a frame, and finds the site. */
	double found, found_at_site;
};

struct flame_node {
	uint64_t id; /* a hash of the names from the root to it */
	uint32_t name, depth;
	struct flame_amounts amounts;
};

struct flame_tree {
	struct report *report;
	unsigned reading; /* for stacks_read */
	struct buf paths, names;
	struct buf nodes; /* in preorder; siblings are sorted by name */
	/* struct flame_amounts: what the nodes above the zoomed one have without the zoom */
	struct buf wholes;
};

/* Indexes for stacks_name, outermost first. */
struct flame_stack {
	const uint32_t *names;
	uint32_t depth;
};

/* Whether it goes through the node with this id, of the upright graph or of the inverted one. */
bool flame_stack_passes(const struct stacks *stacks, struct flame_stack stack, const char *id);

/* Whether a search for the text finds one of its frames. */
bool flame_stack_has(struct stacks *stacks, struct flame_stack stack, const char *text);

/* Adds the stacks of one side. Initialize the tree as {report, reading} first. */
void flame_tree_add(struct flame_tree *tree, const struct sums *sums, const struct metric *metric,
		    double divisor, bool is_base);

/*
 * Makes the nodes that are at least 1/`fineness` of the whole wide. With the id of a node to zoom
 * to, only the stacks through it count; if there are none, it returns false and takes them all.
 */
bool flame_tree_grow(struct flame_tree *tree, double fineness, const char *zoom);
void flame_tree_free(struct flame_tree *tree);

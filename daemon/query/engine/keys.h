/* What rows are grouped by. */
#pragma once

#include "daemon/query/engine/scope.h"

/* Computes the key under which each stored row is summed. */
struct keys {
	struct report *report;
	enum group group;
	bool by_names;	/* stacks are the same if their functions are, whatever the build */
	bool by_handle; /* all contexts are one user's, so a handle is a unique key */
	struct buf text;
	const char *caller; /* if the last key is a site without a name, its nearest named caller */
};

/* The first are valid within one scope. The second also match across scopes and builds. */
struct keys keys_within(const struct scope *scope, enum group group);
struct keys keys_across(struct report *report, enum group group);
void keys_free(struct keys *keys);

static inline bool keys_are_of_series(const struct keys *keys)
{
	return keys->group >= GROUP_SERVICE;
}

/* What the key depends on: the series' row, or else the context's handle. */
static inline int64_t keys_source(const struct keys *keys, const struct series *series,
				  int64_t context)
{
	return keys_are_of_series(keys) ? series->row : context;
}

static inline unsigned keys_merges(const struct keys *keys)
{
	return keys_are_of_series(keys) ? MERGE_CONTEXTS : MERGE_SERIES;
}

/*
 * The key, and its name in *name until the next call. That is NULL for stacks, which go by the id
 * of a context, and where there is none, as for a label that the series lacks.
 */
struct hash128 keys_of(struct keys *keys, const struct series *series, int64_t context,
		       const char **name);

/* A context's id, for the caller to free. */
char *keys_context_id(struct reader *reader, int64_t context);

/* Compares two contexts by id. Unlike handles, ids are the same in every database. */
int keys_order_contexts(struct reader *reader, int64_t left, int64_t right);

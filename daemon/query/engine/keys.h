/* What rows are grouped by. */
#pragma once

#include "daemon/query/engine/scope.h"

/* Gives each reading of a scope its key. */
struct keys {
	struct report *report;
	enum group group;
	bool by_names;	/* stacks are the same if their functions are, whatever the build */
	bool by_handle; /* one user's contexts differ in their handles, so ids need not be read */
	struct buf text;
};

/* Keys that hold within one scope; and keys that hold across scopes and builds. */
struct keys keys_within(const struct scope *scope, enum group group);
struct keys keys_across(struct report *report, enum group group);
void keys_free(struct keys *keys);

static inline bool keys_are_of_series(const struct keys *keys)
{
	return keys->group >= GROUP_SERVICE;
}

/* What the key depends on: the series' row, or else the context's handle. */
static inline int64_t keys_source(const struct keys *keys, const struct stored_series *series,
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
struct hash128 keys_of(struct keys *keys, const struct stored_series *series, int64_t context,
		       const char **name);

/* A context's id, for the caller to free. */
char *keys_context_id(struct reader *reader, int64_t context);

/* By their ids, which unlike handles are the same wherever they are stored. */
int keys_order_contexts(struct reader *reader, int64_t left, int64_t right);

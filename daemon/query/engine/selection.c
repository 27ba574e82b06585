#include "daemon/query/engine/selection.h"

#include "daemon/query/engine/flame_tree.h"

static struct hash128 row_key_of(struct report *report, int64_t context)
{
	struct keys keys = keys_across(report, report->request->row.group);
	const char *name;
	struct hash128 key = keys_of(&keys, NULL, context, &name);

	keys_free(&keys);
	return key;
}

void selection_prepare(struct scope *scope)
{
	struct report *report = scope->report;
	const struct row_name *row = &report->request->row;
	char ids[2][CONTEXT_ID_SIZE];
	struct buf handles = {0};

	if (!row->key)
		return;
	scope->row_key = hash128(row->key, strlen(row->key));
	if (row->group != GROUP_STACK ||
	    READ(find_contexts, report->reader, row->key, ids, COUNT_OF(ids)) != 1)
		return;
	READ(context_handles, report->reader, ids[0], &handles);
	if (handles.size)
		scope->row_key = row_key_of(report, *BUF_ITEMS(&handles, int64_t));
	buf_free(&handles);
}

static bool is_in_row(const struct scope *scope, int64_t context)
{
	struct hash128 key = row_key_of(scope->report, context);

	return memcmp(&key, &scope->row_key, sizeof key) == 0;
}

/* These see the frames that the page's flame graph has, and so no hidden wrapper. */
static bool passes_in_graph(struct stacks *stacks, const struct request *request, int64_t context)
{
	struct buf list = {0};
	struct flame_stack stack = {
		.depth = stacks_put_names(stacks, context, STACK_WITHOUT_WRAPPERS, &list)};
	bool passes;

	stack.names = BUF_ITEMS(&list, uint32_t);
	if (list.failed)
		reader_out_of_memory(stacks->reader);
	passes = !reader_failed(stacks->reader) &&
		 (!request->zoom || flame_stack_passes(stacks, stack, request->zoom));
	for (size_t i = 0; passes && i < request->containing.count; i++)
		passes = flame_stack_has(stacks, stack, request->containing.all[i]);
	buf_free(&list);
	return passes;
}

bool selection_admits(struct scope *scope, int64_t context)
{
	const struct request *request = scope->report->request;
	struct stacks *stacks = &scope->report->stacks;
	bool admits;

	stacks->is_selecting = true;
	admits = (!request->focus.count || stacks_in_focus(stacks, context)) &&
		 (!request->row.key || is_in_row(scope, context)) &&
		 ((!request->zoom && !request->containing.count) ||
		  passes_in_graph(stacks, request, context));
	stacks->is_selecting = false;
	return admits;
}

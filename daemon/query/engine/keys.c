#include "daemon/query/engine/keys.h"

#include <inttypes.h>

struct keys keys_within(const struct scope *scope, enum group group)
{
	struct keys keys = {scope->report, group, .by_handle = true};

	SCOPE_FOREACH (series, scope)
		keys.by_handle &= series->uid == scope_next(scope, NULL)->uid;
	return keys;
}

struct keys keys_across(struct report *report, enum group group)
{
	return (struct keys){report, group, .by_names = true};
}

void keys_free(struct keys *keys)
{
	buf_free(&keys->text);
}

static struct hash128 key_of_stack(struct keys *keys, int64_t context)
{
	struct stacks *stacks = &keys->report->stacks;
	struct named_stack stack;

	if (keys->by_handle)
		return (struct hash128){(uint64_t)context, 0};
	if (!keys->by_names) {
		char id[CONTEXT_ID_SIZE];

		READ(context_id, keys->report->reader, context, id);
		return hash128(id, strlen(id));
	}
	stack = stacks_read(stacks, context, STACK_WHOLE);
	buf_truncate(&keys->text, 0);
	for (size_t i = 0; i < stack.depth; i++)
		buf_put(&keys->text, &(uint32_t){stacks_name_of(stacks, stack.frames[i])},
			sizeof(uint32_t));
	if (keys->text.failed)
		reader_out_of_memory(keys->report->reader);
	return hash128(keys->text.data, keys->text.size);
}

static const char *nearest_named_caller(struct stacks *stacks, int64_t context)
{
	struct named_stack stack = stacks_read(stacks, context, STACK_WITHOUT_WRAPPERS);

	for (size_t i = 1; i < stack.depth; i++)
		if (stacks_frame(stacks, stack.frames[i])->frame->function)
			return stacks_name(stacks, stacks_name_of(stacks, stack.frames[i]))->text;
	return NULL;
}

static void put_site(struct keys *keys, int64_t context)
{
	bool keeps_wrappers = keys->group == GROUP_MODULE;
	struct stacks *stacks = &keys->report->stacks;
	struct named_stack stack = stacks_read(
		stacks, context, STACK_SITE_ONLY | (keeps_wrappers ? 0 : STACK_WITHOUT_WRAPPERS));
	const struct named_frame *site = stack.depth ? stacks_frame(stacks, stack.frames[0]) : NULL;
	const struct stored_module *module = site ? site->location->module : NULL;
	bool by_line = keys->group == GROUP_LINE;

	if (!site)
		return;
	if (keys->group == GROUP_MODULE && module)
		buf_put_text(&keys->text, module->name);
	else if (by_line && site->frame->file && site->frame->line != UNKNOWN)
		buf_printf(&keys->text, "%s:%" PRId64, site->frame->file, site->frame->line);
	else if (by_line && site->frame->function && module)
		buf_printf(&keys->text, "%s (%s+0x%" PRIx64 ")", site->frame->function,
			   module->name, site->location->address);
	else if (by_line && site->lacks_symbol && module)
		buf_printf(&keys->text, "%s+0x%" PRIx64, module->name, site->location->address);
	else
		buf_put_text(&keys->text, stacks_name(stacks, site->name)->text);
	if (keys->group != GROUP_MODULE && site->lacks_symbol)
		keys->caller = nearest_named_caller(stacks, context);
}

static bool put_label(struct buf *out, const char *labels, const char *key)
{
	json_t *all = json_loads(labels, 0, NULL);
	const char *value = json_string_value(json_object_get(all, key));
	bool found = value;

	if (value)
		buf_put_text(out, value);
	json_decref(all);
	return found;
}

static bool put_name(struct keys *keys, const struct series *series, int64_t context)
{
	switch (keys->group) {
	case GROUP_SERVICE:
		buf_put_text(&keys->text, series->service);
		return true;
	case GROUP_HOST:
		buf_put_text(&keys->text, series->host);
		return true;
	case GROUP_BUILD:
		buf_put_text(&keys->text, series->build_id);
		return series->build_id[0];
	case GROUP_LABEL:
		return put_label(&keys->text, series->labels, keys->report->request->group_label);
	default:
		put_site(keys, context);
		return true;
	}
}

struct hash128 keys_of(struct keys *keys, const struct series *series, int64_t context,
		       const char **name)
{
	*name = keys->caller = NULL;
	if (keys->group == GROUP_STACK)
		return key_of_stack(keys, context);
	buf_truncate(&keys->text, 0);
	if (!put_name(keys, series, context))
		return (struct hash128){0};
	*name = buf_text(&keys->text);
	if (keys->text.failed)
		reader_out_of_memory(keys->report->reader);
	return hash128(*name, strlen(*name));
}

char *keys_context_id(struct reader *reader, int64_t context)
{
	char id[CONTEXT_ID_SIZE];

	READ(context_id, reader, context, id);
	return reader_allocated(reader, strdup(id));
}

int keys_order_contexts(struct reader *reader, int64_t left, int64_t right)
{
	char left_id[CONTEXT_ID_SIZE], right_id[CONTEXT_ID_SIZE];

	READ(context_id, reader, left, left_id);
	READ(context_id, reader, right, right_id);
	return strcmp(left_id, right_id);
}

#include "daemon/store/write/catalog.h"

#include <assert.h>
#include <stdlib.h>

#include "daemon/store/write/pins.h"
#include "proto/base/text.h"

/* An item's overhead in the table and in the heap. */
#define OVERHEAD_BYTES 64

struct entry {
	struct hash128 key;
	struct item *item;
};

struct catalog catalog_new(void)
{
	return (struct catalog){.items = TABLE_OF(struct entry), .users = users_new()};
}

void catalog_free(struct catalog *catalog)
{
	assert(catalog->items.count == 0);
	table_free(&catalog->items);
	users_free(&catalog->users);
}

/* The kind and the uid go into the key unhashed, so no user can forge another user's key. */
static struct hash128 key_of(enum item_kind kind, int64_t uid, struct hash128 content)
{
	content.high = content.high << 34 | (uint64_t)kind << 32 | (uint32_t)uid;
	return content;
}

static void *find(struct catalog *catalog, struct hash128 key)
{
	struct entry *entry = table_find(&catalog->items, &key);

	if (entry)
		catalog_hold(entry->item);
	return entry ? entry->item : NULL;
}

static void *add(struct catalog *catalog, struct hash128 key, enum item_kind kind, size_t size)
{
	struct item *item = calloc(1, size);
	struct entry *entry = item ? table_insert(&catalog->items, &key, NULL) : NULL;

	if (!entry) {
		free(item);
		return NULL;
	}
	*item = (struct item){.key = key, .kind = kind, .references = 1};
	entry->item = item;
	return item;
}

static bool own(struct catalog *catalog, struct item *item, int64_t uid, size_t size)
{
	if (!(item->user = users_get(&catalog->users, uid)))
		return false;
	item->bytes = (uint32_t)size + OVERHEAD_BYTES;
	users_add_bytes(&catalog->users, item->user, item->bytes);
	return true;
}

/* `more` is the size of the memory that the item will point to. */
static void *add_owned(struct catalog *catalog, struct hash128 key, enum item_kind kind,
		       int64_t uid, size_t size, size_t more)
{
	struct item *item = add(catalog, key, kind, size);

	if (!item || own(catalog, item, uid, size + more))
		return item;
	catalog_release(catalog, item);
	return NULL;
}

static bool drop_reference(struct catalog *catalog, struct item *item)
{
	assert(!item || item->references > 0);
	if (!item || --item->references)
		return false;
	table_remove(&catalog->items, table_find(&catalog->items, &item->key));
	if (item->user)
		users_add_bytes(&catalog->users, item->user, -(int64_t)item->bytes);
	return true;
}

void catalog_settle_series(struct series_item *series)
{
	if (series->is_unstored)
		series->item.user->unstored_series--;
	assert(!series->item.user || series->item.user->unstored_series >= 0);
	series->is_unstored = false;
}

/* Series and modules refer to no other item. */
static void release_leaf(struct catalog *catalog, void *pointer)
{
	struct series_item *series = pointer;
	struct module *module = pointer;
	struct item *item = pointer;

	if (!drop_reference(catalog, item))
		return;
	if (item->kind == ITEM_SERIES) {
		catalog_settle_series(series);
		free(series->info.texts);
	} else if (module->path) {
		pins_remove(module->uid, &module->build_id);
		free(module->path);
	}
	free(item);
}

void catalog_release(struct catalog *catalog, void *pointer)
{
	struct item *item = pointer;
	struct process_item *process = pointer;
	struct stack *stack = pointer;

	if (!item || item->kind == ITEM_SERIES || item->kind == ITEM_MODULE) {
		release_leaf(catalog, item);
		return;
	}
	if (!drop_reference(catalog, item))
		return;
	if (item->kind == ITEM_PROCESS) {
		release_leaf(catalog, process->series);
		free((char *)process->info.program);
	} else {
		for (size_t i = 0; i < stack->depth; i++)
			release_leaf(catalog, stack->frames[i].module);
	}
	free(item);
}

struct series_item *catalog_series(struct catalog *catalog, const struct series *name)
{
	struct hash128 key = key_of(ITEM_SERIES, name->uid, fields_hash(series_fields, name));
	struct series_item *series = find(catalog, key);

	if (series || !(series = add_owned(catalog, key, ITEM_SERIES, name->uid, sizeof *series,
					   fields_text_bytes(series_fields, name))))
		return series;
	series->info = *name;
	if ((series->info.texts = fields_copy_texts(series_fields, &series->info)))
		return series;
	catalog_release(catalog, series);
	return NULL;
}

struct module *catalog_module(struct catalog *catalog, int64_t uid, const struct wire_module *sent)
{
	struct hash128 key =
		key_of(ITEM_MODULE, uid, hash128(sent->build_id.data, sent->build_id.size));
	struct module *module = find(catalog, key);

	if (module ||
	    !(module = add_owned(catalog, key, ITEM_MODULE, uid, sizeof *module, sent->path.size)))
		return module;
	module->uid = uid;
	module->code_address = sent->has_code_address ? saturate(sent->code_address) : UNKNOWN;
	module->build_id = build_id_of(sent->build_id);
	if ((module->path = text_valid(sent->path)) && pins_add(uid, &module->build_id))
		return module;
	free(module->path);
	module->path = NULL;
	catalog_release(catalog, module);
	return NULL;
}

uint64_t catalog_context_id(const struct stack_frame *frames, size_t depth, bool cut)
{
	uint8_t bytes[1 + WIRE_MAX_DEPTH * (sizeof(struct build_id) + sizeof(uint64_t))];
	uint8_t *end = bytes;

	*end++ = cut;
	for (size_t i = 0; i < depth; i++) {
		const struct module *module = frames[i].module;

		*end++ = module ? module->build_id.size : 0;
		if (module)
			end = mempcpy(end, module->build_id.bytes, module->build_id.size);
		end = mempcpy(end, &frames[i].address, sizeof frames[i].address);
	}
	return hash64(bytes, (size_t)(end - bytes), 0);
}

static struct stack *stack_with_id(struct catalog *catalog, int64_t uid, uint64_t id,
				   const struct stack_frame *frames, size_t depth, bool cut)
{
	struct hash128 key = key_of(ITEM_STACK, uid, (struct hash128){id, 0});
	struct stack *stack = find(catalog, key);

	if (stack || !(stack = add_owned(catalog, key, ITEM_STACK, uid,
					 sizeof *stack + depth * sizeof *frames, 0)))
		return stack;
	stack->context_id = id;
	stack->uid = uid;
	stack->cut = cut;
	stack->depth = depth;
	for (size_t i = 0; i < depth; i++) {
		stack->frames[i] = frames[i];
		if (frames[i].module)
			catalog_hold(&frames[i].module->item);
	}
	return stack;
}

struct stack *catalog_stack(struct catalog *catalog, int64_t uid, const struct stack_frame *frames,
			    size_t depth, bool cut)
{
	return stack_with_id(catalog, uid, catalog_context_id(frames, depth, cut), frames, depth,
			     cut);
}

struct stack *catalog_stack_without_frames(struct catalog *catalog, int64_t uid,
					   uint64_t context_id)
{
	return stack_with_id(catalog, uid, context_id, NULL, 0, true);
}

struct process_item *catalog_process(struct catalog *catalog,
				     const uint8_t token[WIRE_PROCESS_ID_SIZE])
{
	struct hash128 key = key_of(ITEM_PROCESS, 0, hash128(token, WIRE_PROCESS_ID_SIZE));
	struct process_item *process = find(catalog, key);

	if (!process && (process = add(catalog, key, ITEM_PROCESS, sizeof *process)))
		memcpy(process->info.token, token, sizeof process->info.token);
	return process;
}

bool catalog_own_process(struct catalog *catalog, struct process_item *process)
{
	return own(catalog, &process->item, process->series->info.uid,
		   sizeof *process + strlen(process->info.program));
}

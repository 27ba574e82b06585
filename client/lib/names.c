/* libmemprofd: ids for modules and stacks. */
#include <errno.h>
#include <link.h>

#include "client/lib/module_file.h"
#include "client/lib/profile.h"
#include "proto/base/hash.h"
#include "proto/transport/mapping.h"

#define MAX_STACKS 65536

/* In both tables, an entry's index plus 1 is its id. */
struct named_module {
	struct build_id key;
};

struct named_stack {
	struct hash128 key;
};

/* Spares opening a loaded module's file for each frame. */
struct loaded_name {
	struct hash128 key;
	uint32_t module;
};

void names_init(struct memprofd *profile)
{
	profile->modules = TABLE_OF(struct named_module);
	profile->loaded = TABLE_OF(struct loaded_name);
	profile->stacks = TABLE_OF(struct named_stack);
}

/* Takes over `fd`. */
static int name_module(struct memprofd *profile, const struct build_id *id, const char *path,
		       int fd, uint32_t *module)
{
	struct own_fd file = own_fd_adopt(fd, profile->stream.descriptor_floor);
	struct named_module *entry = table_find(&profile->modules, id);
	bool full = profile->modules.count == WIRE_MAX_MODULES;

	if (entry || full || !(entry = table_insert(&profile->modules, id, NULL))) {
		own_fd_close(&file);
	} else if (!module_announce(&profile->stream, profile->modules.count, id, path, file)) {
		table_remove(&profile->modules, entry);
		entry = NULL;
	}
	if (!entry)
		return full ? -ENOSPC : -ENOMEM;
	*module = (uint32_t)table_index(&profile->modules, entry) + 1;
	return 0;
}

int memprofd_module(struct memprofd *profile, const char *path, const void *build_id,
		    size_t build_id_size, uint32_t *module)
{
	struct build_id id = build_id_of((struct slice){build_id, build_id ? build_id_size : 0});
	int fd;

	if (!path || strlen(path) > WIRE_MAX_PATH || (build_id && !id.size))
		return -EINVAL;
	fd = mapping_open(path);
	if (!build_id) {
		struct slice file = mapping_of(fd);
		Elf64_Ehdr header;

		if (fd < 0)
			return -errno;
		if (elf_header(file, &header))
			id = elf_module_id(file);
		mapping_free(file);
		if (!id.size) {
			close(fd);
			return -ENOEXEC;
		}
	}
	pthread_mutex_lock(&profile->lock);
	return profile_unlock(profile, name_module(profile, &id, path, fd, module));
}

static struct hash128 stack_key(const struct wire_stack *stack)
{
	struct hash128 key = hash128(stack->frames, stack->depth * sizeof stack->frames[0]);

	key.high ^= stack->cut;
	return key;
}

static int name_stack(struct memprofd *profile, struct wire_stack *stack, uint32_t *id)
{
	static const struct site new_site;
	struct hash128 key = stack_key(stack);
	struct named_stack *entry;
	bool added;

	if (profile->stacks.count >= MAX_STACKS && !table_find(&profile->stacks, &key)) {
		stack->depth = 0;
		stack->cut = true;
		key = stack_key(stack);
	}
	if (!buf_reserve(&profile->sites, sizeof new_site) ||
	    !(entry = table_insert(&profile->stacks, &key, &added)))
		return -ENOMEM;
	stack->id = table_index(&profile->stacks, entry) + 1;
	if (added) {
		if (!stream_define_stack(&profile->stream, stack)) {
			table_remove(&profile->stacks, entry);
			return -ENOMEM;
		}
		buf_put(&profile->sites, &new_site, sizeof new_site);
	}
	*id = (uint32_t)stack->id;
	return 0;
}

static void set_depth(struct wire_stack *stack, size_t depth)
{
	stack->cut = depth > WIRE_MAX_DEPTH;
	stack->depth = MIN(depth, WIRE_MAX_DEPTH);
}

int memprofd_stack(struct memprofd *profile, const struct memprofd_frame *frames, size_t depth,
		   uint32_t *id)
{
	struct wire_stack stack;

	set_depth(&stack, depth);
	pthread_mutex_lock(&profile->lock);
	for (size_t i = 0; i < stack.depth; i++) {
		if (frames[i].module > profile->modules.count)
			return profile_unlock(profile, -EINVAL);
		stack.frames[i] = (struct wire_frame){frames[i].module,
						      frames[i].module ? frames[i].address : 0};
	}
	return profile_unlock(profile, name_stack(profile, &stack, id));
}

static int name_frame(struct memprofd *profile, const char *pc, struct wire_frame *frame)
{
	struct loaded_module loaded;
	struct link_map *map = module_loaded_at(pc, address_is_readable, &loaded);
	struct loaded_name *name;
	struct hash128 key;

	*frame = (struct wire_frame){0};
	if (!map)
		return 0;
	key.low = hash64(&loaded.build_id, sizeof loaded.build_id, loaded.layout);
	key.high = hash64(map->l_name, strlen(map->l_name), 0);
	if (!(name = table_find(&profile->loaded, &key))) {
		char path[PATH_MAX];
		struct build_id id;
		uint32_t module;
		int fd, rc;

		module_path(map, path);
		fd = module_open(&loaded, path, &id);
		if ((rc = name_module(profile, &id, path, fd, &module)) < 0)
			return rc;
		if (profile->loaded.count == WIRE_MAX_MODULES)
			table_free(&profile->loaded);
		if (!(name = table_insert(&profile->loaded, &key, NULL)))
			return -ENOMEM;
		name->module = module;
	}
	*frame = (struct wire_frame){name->module, (uintptr_t)pc - loaded.bias};
	return 0;
}

int memprofd_backtrace(struct memprofd *profile, void *const *return_addresses, size_t depth,
		       uint32_t *id)
{
	struct wire_stack stack;
	int rc = 0;

	set_depth(&stack, depth);
	pthread_mutex_lock(&profile->lock);
	for (size_t i = 0; rc == 0 && i < stack.depth; i++)
		rc = name_frame(profile, (const char *)((uintptr_t)return_addresses[i] - 1),
				&stack.frames[i]);
	return profile_unlock(profile, rc < 0 ? rc : name_stack(profile, &stack, id));
}

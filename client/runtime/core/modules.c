#include "client/runtime/core/modules.h"

#include <link.h>
#include <sys/auxv.h>

#include "client/runtime/core/arena.h"
#include "client/runtime/core/blocks.h"
#include "client/runtime/core/identity.h"
#include "client/runtime/core/lock.h"
#include "client/runtime/core/sandbox.h"
#include "client/runtime/core/stack_bounds.h"
#include "client/runtime/core/unwind.h"

static struct WIPED_ON_FORK {
	struct lock lock;
	_Atomic uint32_t count;
	char path[PATH_MAX]; /* under the lock; a thread's stack may be too small for it */
	struct module *all[WIRE_MAX_MODULES + 1];
	_Atomic(const void *) link_maps[WIRE_MAX_MODULES + 1]; /* NULL once unloaded */
} modules;

static const struct module_listener *listener;

void modules_init(const struct module_listener *given)
{
	listener = given;
	runtime_wipe_on_fork(&modules, sizeof modules);
}

static unsigned number_of(const void *link_map)
{
	for (unsigned number = modules.count; number; number--)
		if (modules.link_maps[number] == link_map)
			return number;
	return 0;
}

/* Without a build id, this tells a library from one that was rebuilt in its place. 0 if unknown. */
static uint64_t stamp_of(const struct loaded_module *loaded, const char *path)
{
	struct stat status;

	if (loaded->build_id.size || !sandbox_allows(NEED_FILES) || stat(path, &status) < 0)
		return 0;
	return hash64(&status.st_ctim, sizeof status.st_ctim, status.st_ino);
}

/* A library that is loaded again and again takes up one number. */
static unsigned find_unloaded(const struct loaded_module *loaded, const char *path, uint64_t stamp)
{
	for (unsigned number = modules.count; number; number--) {
		const struct module *module = modules.all[number];

		if (!modules.link_maps[number] && strcmp(module->path, path) == 0 &&
		    build_id_equal(&module->loaded.build_id, &loaded->build_id) &&
		    module->loaded.layout == loaded->layout && module->stamp == stamp)
			return number;
	}
	return 0;
}

static unsigned add(struct link_map *map, const struct loaded_module *loaded)
{
	struct module *module;
	unsigned number;
	uint64_t stamp;

	if (loaded->is_program && identity_program_path())
		stpcpy(modules.path, identity_program_path());
	else
		module_path(map, modules.path);
	if (sandbox_allows(NEED_FILES))
		module_anchor_path(modules.path);
	if (!blocks_watch(map))
		return 0;
	stamp = stamp_of(loaded, modules.path);
	if ((number = find_unloaded(loaded, modules.path, stamp))) {
		modules.all[number]->loaded.bias = loaded->bias;
	} else {
		size_t path_size = strlen(modules.path) + 1;

		if (modules.count == WIRE_MAX_MODULES ||
		    !(module = arena_zeroed(sizeof *module + path_size)))
			return 0;
		module->loaded = *loaded;
		module->stamp = stamp;
		memcpy(module->path, modules.path, path_size);
		number = modules.count + 1;
		modules.all[number] = module;
		modules.count = number;
		listener->added(number);
	}
	modules.link_maps[number] = map;
	return number;
}

unsigned modules_number_at(uintptr_t pc)
{
	KEEP_ERRNO;
	struct loaded_module loaded;
	struct link_map *map = module_loaded_at((const void *)pc, memory_is_readable, &loaded);
	unsigned number;

	if (!map)
		return 0;
	if ((number = number_of(map)))
		return number;
	lock_take(&modules.lock);
	if (!(number = number_of(map)))
		number = add(map, &loaded);
	lock_release(&modules.lock);
	return number;
}

static int add_one_loaded(struct dl_phdr_info *info, size_t size UNUSED, void *argument UNUSED)
{
	for (size_t i = 0; i < info->dlpi_phnum; i++) {
		if (info->dlpi_phdr[i].p_type == PT_LOAD) {
			modules_number_at(info->dlpi_addr + info->dlpi_phdr[i].p_vaddr);
			break;
		}
	}
	return 0;
}

void modules_add_loaded(void)
{
	dl_iterate_phdr(add_one_loaded, NULL);
}

bool modules_is_loaded(unsigned number)
{
	return number <= modules.count && modules.link_maps[number];
}

uintptr_t modules_bias(unsigned number)
{
	return modules.all[number]->loaded.bias;
}

void modules_unloaded(const void *link_map)
{
	KEEP_ERRNO;
	unsigned number = number_of(link_map);

	if (!number)
		return;
	unwind_forget_module(number);
	modules.link_maps[number] = NULL;
	listener->unloaded(number);
}

unsigned modules_count(void)
{
	return modules.count;
}

struct module *modules_get(unsigned number)
{
	return modules.all[number];
}

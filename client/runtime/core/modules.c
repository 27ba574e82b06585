#include "client/runtime/core/modules.h"

#include <link.h>
#include <sys/auxv.h>

#include "client/runtime/arch/futex.h"
#include "client/runtime/core/arena.h"
#include "client/runtime/core/blocks.h"
#include "client/runtime/core/lock.h"
#include "client/runtime/core/unwind.h"
#include "client/runtime/report/reporter.h"

/* The files of further modules are opened only when a report needs them. */
#define MAX_OPENED_EARLY 256
#define UNLOAD_WAIT_MS 50

struct module {
	struct loaded_module loaded;
	bool identified, announced;
	struct build_id id;
	struct own_fd file;
	char path[];
};

static struct WIPED_ON_FORK {
	struct lock lock;
	_Atomic uint32_t count;
	_Atomic uint32_t opened;
	char path[PATH_MAX]; /* under the lock; a thread's stack may be too small for it */
	struct module *all[WIRE_MAX_MODULES + 1];
	_Atomic(const void *) link_maps[WIRE_MAX_MODULES + 1]; /* NULL once unloaded */
} modules;

void modules_init(void)
{
	runtime_wipe_on_fork(&modules, sizeof modules);
}

static unsigned number_of(const void *link_map)
{
	for (unsigned number = modules.count; number; number--)
		if (modules.link_maps[number] == link_map)
			return number;
	return 0;
}

/* A library that is loaded again and again takes up one number. */
static unsigned find_unloaded(const struct loaded_module *loaded, const char *path)
{
	for (unsigned number = modules.count; number && loaded->build_id.size; number--) {
		const struct module *module = modules.all[number];

		if (!modules.link_maps[number] && strcmp(module->path, path) == 0 &&
		    build_id_equal(&module->loaded.build_id, &loaded->build_id))
			return number;
	}
	return 0;
}

static unsigned add(struct link_map *map, const struct loaded_module *loaded)
{
	struct module *module;
	unsigned number;

	module_path(map, modules.path);
	if (!blocks_watch(map))
		return 0;
	if ((number = find_unloaded(loaded, modules.path))) {
		modules.all[number]->loaded.bias = loaded->bias;
	} else {
		size_t path_size = strlen(modules.path) + 1;

		if (modules.count == WIRE_MAX_MODULES ||
		    !(module = arena_zeroed(sizeof *module + path_size)))
			return 0;
		module->loaded = *loaded;
		memcpy(module->path, modules.path, path_size);
		number = modules.count + 1;
		modules.all[number] = module;
		modules.count = number;
		reporter_wake();
	}
	modules.link_maps[number] = map;
	return number;
}

unsigned modules_number_at(uintptr_t pc)
{
	KEEP_ERRNO;
	struct loaded_module loaded;
	struct link_map *map = module_loaded_at((const void *)pc, &loaded);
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
	/* The program may delete the file next. */
	if (reporter_is_running())
		futex_await(&modules.opened, number, UNLOAD_WAIT_MS);
}

static void open_file(struct module *module, int descriptor_floor)
{
	struct build_id id;

	module->file =
		own_fd_adopt(module_open(&module->loaded, module->path, &id), descriptor_floor);
	if (!module->identified)
		module->id = id;
	module->identified = true;
	if (!build_id_equal(&id, &module->id))
		own_fd_close(&module->file);
}

void modules_open_new(int descriptor_floor)
{
	unsigned count = modules.count;

	if (modules.opened == count)
		return;
	for (unsigned number = modules.opened + 1; number <= MIN(count, MAX_OPENED_EARLY); number++)
		if (!modules.all[number]->identified)
			open_file(modules.all[number], descriptor_floor);
	modules.opened = count;
	futex_wake(&modules.opened);
}

void modules_close_files(void)
{
	for (unsigned number = modules.count; number; number--)
		own_fd_close(&modules.all[number]->file);
}

bool modules_announce(struct stream *stream, unsigned number)
{
	struct module *module = modules.all[number];

	if (module->announced)
		return true;
	if (own_fd_get(&module->file) < 0)
		open_file(module, stream->descriptor_floor);
	module->announced =
		module_announce(stream, number, &module->id, module->path, module->file);
	module->file.held = false;
	return module->announced;
}

void modules_describe_program(struct wire_hello *hello, int descriptor_floor)
{
	unsigned number = modules_number_at(getauxval(AT_ENTRY));
	struct module *program = modules.all[number];

	if (!number)
		return;
	if (!program->identified)
		open_file(program, descriptor_floor);
	hello->program = slice_of_text(program->path);
	hello->build_id = build_id_bytes(&program->id);
}

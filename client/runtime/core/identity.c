#include "client/runtime/core/identity.h"

#include <sys/auxv.h>

#include "client/runtime/core/lock.h"
#include "client/runtime/core/settings.h"
#include "client/runtime/core/signals.h"
#include "client/runtime/core/stack_bounds.h"

static struct {
	bool is_known;
	struct build_id id;
	char path[PATH_MAX];
} program;

static struct WIPED_ON_FORK {
	struct lock lock;
	bool has_greeting;
	struct wire_hello greeting;
} identity;

static struct build_id id_of_file(const struct loaded_module *loaded, const char *path)
{
	KEEP_ERRNO;
	BLOCK_SIGNALS;
	struct build_id id = module_id_without_file(loaded, path);
	int fd = sandbox_allows(NEED_FILES | NEED_MAP) ? module_open(loaded, path, &id) : -1;

	if (fd >= 0)
		close(fd);
	return id;
}

static struct build_id id_of(const struct loaded_module *loaded, const char *path)
{
	return loaded->build_id.size ? loaded->build_id : id_of_file(loaded, path);
}

void identity_init(void)
{
	struct loaded_module loaded;
	struct link_map *map =
		module_loaded_at((const void *)getauxval(AT_ENTRY), memory_is_readable, &loaded);

	runtime_wipe_on_fork(&identity, sizeof identity);
	if (!map)
		return;
	module_path(map, program.path);
	module_anchor_path(program.path);
	program.id = id_of(&loaded, program.path);
	program.is_known = true;
}

const char *identity_program_path(void)
{
	return program.is_known ? program.path : NULL;
}

const struct wire_hello *identity_greeting(void)
{
	struct wire_hello *greeting = &identity.greeting;

	if (!identity.has_greeting) {
		*greeting = settings.hello;
		greeting->started_ms = this_process.started_wall_ms;
		greeting->program = slice_of_text(program.path);
		greeting->build_id = build_id_bytes(&program.id);
		/* A greeting that can never be sent needs no id. */
		if (sandbox_allows(NEEDS_OF_DELIVERY))
			stream_new_process_id(greeting->process_id);
		identity.has_greeting = true;
	}
	return greeting;
}

const struct build_id *identity_of_module(struct module *module)
{
	lock_take(&identity.lock);
	if (!module->identified)
		module->id = module->loaded.is_program && program.is_known
				     ? program.id
				     : id_of(&module->loaded, module->path);
	module->identified = true;
	lock_release(&identity.lock);
	return &module->id;
}

void identity_put_module(struct buf *out, unsigned number)
{
	struct module *module = modules_get(number);

	wire_put_module(
		out, &(struct wire_module){.id = number,
					   .build_id = build_id_bytes(identity_of_module(module)),
					   .path = slice_of_text(module->path)});
}

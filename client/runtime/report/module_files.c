#include "client/runtime/report/module_files.h"

#include "client/runtime/core/identity.h"

/* The files of further modules are opened only when a report needs them. */
#define MAX_OPENED_EARLY 256

static void open_file(struct module *module, int descriptor_floor)
{
	identity_of_module(module);
	module->file =
		own_fd_adopt(module_open(&module->loaded, module->path, NULL), descriptor_floor);
}

void module_files_open(unsigned first, unsigned last, int descriptor_floor)
{
	for (unsigned number = first; number <= MIN(last, MAX_OPENED_EARLY); number++)
		if (!modules_get(number)->identified)
			open_file(modules_get(number), descriptor_floor);
}

void module_files_close(void)
{
	for (unsigned number = modules_count(); number; number--)
		own_fd_close(&modules_get(number)->file);
}

bool module_files_announce(struct stream *stream, unsigned number)
{
	struct module *module = modules_get(number);

	if (module->announced)
		return true;
	if (own_fd_get(&module->file) < 0)
		open_file(module, stream->descriptor_floor);
	module->announced =
		module_announce(stream, number, &module->id, module->path, module->file);
	module->file.held = false;
	return module->announced;
}

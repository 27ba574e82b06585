#include "client/runtime/report/module_files.h"

#include <sys/auxv.h>

/* The files of further modules are opened only when a report needs them. */
#define MAX_OPENED_EARLY 256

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

void module_files_describe_program(struct wire_hello *hello, int descriptor_floor)
{
	unsigned number = modules_number_at(getauxval(AT_ENTRY));
	struct module *program = modules_get(number);

	if (!number)
		return;
	if (!program->identified)
		open_file(program, descriptor_floor);
	hello->program = slice_of_text(program->path);
	hello->build_id = build_id_bytes(&program->id);
}

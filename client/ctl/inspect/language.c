#include "client/ctl/inspect/language.h"

#include <string.h>

static const struct language languages[] = {
	{"Python",
	 {"libpython3", "Py_BytesMain", "Py_InitializeFromConfig"},
	 "PYTHONMALLOC",
	 "malloc"},
	{"PHP", {"libphp", "zend_mm_startup"}, "USE_ZEND_ALLOC", "0"},
	{.name = "JavaScript", {"libnode.so", "_ZN2v87Isolate3New"}},
	{.name = "Java", {"libjvm.so", "JLI_Launch"}},
};

const struct language *language_of(const struct binary *binary)
{
	struct slice names = elf_section(binary->file, ".dynstr");

	for (size_t i = 0; i < COUNT_OF(languages) && names.size; i++)
		for (const char *const *mark = languages[i].marks; *mark; mark++)
			if (memmem(names.data, names.size, *mark, strlen(*mark)))
				return &languages[i];
	return NULL;
}

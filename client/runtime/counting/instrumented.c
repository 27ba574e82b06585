/* The first allocation comes before the program's constructors, so they cannot be waited for. */
#include "client/runtime/counting/instrumented.h"

#include <link.h>
#include <string.h>

#include "client/runtime/core/allocator.h"
#include "client/runtime/core/runtime.h"
#include "client/runtime/counting/counters.h"

/* Objects define the first from clang 19 on, and the second from clang 20 on. */
EXPORT extern const bool __memprof_histogram __attribute__((weak));
EXPORT extern const char __memprof_default_options_str[] __attribute__((weak));

EXPORT extern const char __memprofd_libc_marker __attribute__((weak));

const struct link_map *instrumented_libc_module(void)
{
	return &__memprofd_libc_marker ? module_of(&__memprofd_libc_marker) : NULL;
}

static uintptr_t dynamic_value(const struct link_map *module, int64_t tag)
{
	for (const Elf64_Dyn *entry = module->l_ld; entry && entry->d_tag; entry++)
		if (entry->d_tag == tag)
			return entry->d_un.d_val;
	return 0;
}

/* The loader adds the bias in place, unless the dynamic section is read-only. */
static const void *dynamic_address(const struct link_map *module, int64_t tag)
{
	uintptr_t value = dynamic_value(module, tag);

	return (const void *)(value < module->l_addr ? value + module->l_addr : value);
}

static bool relocates(const struct link_map *module, int64_t table, size_t first, size_t bytes,
		      const char *prefix)
{
	const Elf64_Rela *relocations = dynamic_address(module, table);
	const Elf64_Sym *symbols = dynamic_address(module, DT_SYMTAB);
	const char *names = dynamic_address(module, DT_STRTAB);
	size_t length = strlen(prefix);

	for (size_t i = first; i < bytes / sizeof *relocations; i++) {
		const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];

		if (symbol->st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) == STB_GLOBAL &&
		    strncmp(names + symbol->st_name, prefix, length) == 0)
			return true;
	}
	return false;
}

static int module_imports(struct dl_phdr_info *info, size_t size UNUSED, void *prefix)
{
	const struct link_map *module = NULL;

	for (size_t i = 0; i < info->dlpi_phnum; i++)
		if (info->dlpi_phdr[i].p_type == PT_DYNAMIC)
			module = module_of((void *)(info->dlpi_addr + info->dlpi_phdr[i].p_vaddr));
	return module && module != instrumented_libc_module() &&
	       (relocates(module, DT_JMPREL, 0, dynamic_value(module, DT_PLTRELSZ), prefix) ||
		relocates(module, DT_RELA, dynamic_value(module, DT_RELACOUNT),
			  dynamic_value(module, DT_RELASZ), prefix));
}

static bool is_imported(const char *prefix)
{
	return dl_iterate_phdr(module_imports, (void *)prefix);
}

enum instrumentation instrumented_find(void)
{
	if (!is_imported("__memprof_init"))
		return NOT_INSTRUMENTED;
	counters_map();
	if (!allocator_is_complete()) {
		runtime_warn("not counting accesses: the allocator lacks memalign or "
			     "malloc_usable_size");
		return NOT_INSTRUMENTED;
	}
	/* Without callbacks, clang 19 claims a histogram but counts by line. */
	__memprofd_counts_words = &__memprof_histogram && __memprof_histogram &&
				  (__memprof_default_options_str || is_imported("__memprof_hist_"));
	if (__memprofd_counts_words)
		return COUNTS_BY_WORD;
	__memprofd_line_counters = line_counter(NULL);
	return COUNTS_BY_LINE;
}

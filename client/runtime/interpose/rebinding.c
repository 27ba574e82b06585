#include "client/runtime/interpose/rebinding.h"

#include "client/runtime/interpose/native.h"
#include "proto/formats/elf.h"

/* For libc's functions, and those of two allocators. */
#define MAX_CHANGES (2 * NATIVE_COUNT + 256)

struct change {
	Elf64_Sym *symbol;
	const struct link_map *module;
	uintptr_t from, to;
};

/* The changes before `first` are those of earlier modules, kept to be undone. */
static struct {
	struct patch patch;
	bool can_be_undone;
	uintptr_t lowest, highest; /* of the addresses to replace */
	size_t first, count;
	struct change changes[MAX_CHANGES];
} rebinding;

void rebinding_begin(const struct link_map *module, bool can_be_undone)
{
	rebinding.patch = (struct patch){.module = module};
	rebinding.can_be_undone = can_be_undone;
	rebinding.first = rebinding.count = can_be_undone ? rebinding.count : 0;
}

void rebinding_replace(Elf64_Sym *symbol, const void *replacement)
{
	const struct link_map *module = rebinding.patch.module;

	if (rebinding.count == MAX_CHANGES) {
		rebinding.patch.failed = true;
		return;
	}
	rebinding.changes[rebinding.count++] = (struct change){
		symbol, module, module->l_addr + symbol->st_value, (uintptr_t)replacement};
	patch_word(&rebinding.patch, &symbol->st_value, (uintptr_t)replacement - module->l_addr);
}

static void rebind_word(struct patch *patch, uintptr_t *word)
{
	uintptr_t value = *word;

	if (value < rebinding.lowest || value > rebinding.highest)
		return;
	for (size_t i = rebinding.first; i < rebinding.count; i++) {
		if (value == rebinding.changes[i].from) {
			patch_word(patch, word, rebinding.changes[i].to);
			return;
		}
	}
}

static void rebind(struct patch *patch, const Elf64_Rela *relocation)
{
	uintptr_t address = patch->module->l_addr + relocation->r_offset;

	if (cpu_relocation_is_address(ELF64_R_TYPE(relocation->r_info)) &&
	    address % sizeof address == 0)
		rebind_word(patch, (uintptr_t *)address);
}

/* The loader looks malloc and free up at the start, and keeps them in its read-only data. */
static void rebind_in_loader(struct patch *patch)
{
	struct slice segments = module_segments(patch->module);
	Elf64_Phdr segment;

	for (size_t i = 0; elf_segment(segments, i, &segment); i++) {
		uintptr_t *words = (uintptr_t *)roundup(patch->module->l_addr + segment.p_vaddr,
							sizeof *words);

		for (size_t at = 0;
		     segment.p_type == PT_GNU_RELRO && at < segment.p_memsz / sizeof *words; at++)
			rebind_word(patch, words + at);
	}
}

static bool rebind_module(const struct link_map *module)
{
	struct dynamic dynamic = dynamic_of(module);
	struct patch patch = {.module = module};

	for (size_t i = 0; i < COUNT_OF(dynamic.relocations); i++)
		for (const Elf64_Rela *each = dynamic.relocations[i].first;
		     each < dynamic.relocations[i].end; each++)
			rebind(&patch, each);
	if (rebinding.can_be_undone && module == module_of((const void *)_r_debug.r_brk))
		rebind_in_loader(&patch);
	return patch_end(&patch);
}

static bool rebind_all_but(const struct link_map *exception)
{
	bool is_complete = true;

	rebinding.lowest = UINTPTR_MAX;
	rebinding.highest = 0;
	for (size_t i = rebinding.first; i < rebinding.count; i++) {
		rebinding.lowest = MIN(rebinding.lowest, rebinding.changes[i].from);
		rebinding.highest = MAX(rebinding.highest, rebinding.changes[i].from);
	}
	for (const struct link_map *module = modules_first_loaded(); module && rebinding.highest;
	     module = module->l_next)
		if (module != exception && module_of(module->l_ld) == module &&
		    !(rebinding.can_be_undone && module_is_runtime(module)))
			is_complete &= rebind_module(module);
	return is_complete;
}

bool rebinding_end(bool in_own_module_too)
{
	bool is_complete = patch_end(&rebinding.patch);

	return rebind_all_but(in_own_module_too ? NULL : rebinding.patch.module) && is_complete;
}

bool rebinding_of_own(bool (*is_chosen)(const char *name))
{
	struct dynamic dynamic = dynamic_of(rebinding.patch.module);
	struct patch patch = {.module = dynamic.module};

	for (const Elf64_Rela *each = dynamic.relocations[1].first;
	     each < dynamic.relocations[1].end; each++)
		if (is_chosen(dynamic.names + dynamic.symbols[ELF64_R_SYM(each->r_info)].st_name))
			rebind(&patch, each);
	return patch_end(&patch);
}

/* What cannot be written back still works, since the runtime stays loaded and passes calls on. */
void rebinding_undo(void)
{
	struct patch patch = {0};

	if (!rebinding.can_be_undone)
		return;
	for (struct change *each = rebinding.changes; each < rebinding.changes + rebinding.count;
	     each++) {
		if (patch.module != each->module) {
			patch_end(&patch);
			patch = (struct patch){.module = each->module};
		}
		/* An allocator that was a plug-in may be gone. */
		if (module_of(each->symbol) == each->module &&
		    each->module->l_addr + each->symbol->st_value == each->to)
			patch_word(&patch, &each->symbol->st_value,
				   each->from - each->module->l_addr);
		*each = (struct change){.from = each->to, .to = each->from};
	}
	patch_end(&patch);
	rebinding.first = 0;
	rebind_all_but(NULL);
	rebinding.count = 0;
}

/*
 * Exporting mallocx would mislead a program that probes for jemalloc, and would not reach a plug-in
 * loaded with RTLD_DEEPBIND. So the runtime patches the allocator's own symbol table instead: each
 * symbol exists exactly where it did, and any lookup that finds it gets the wrapper. Then it
 * patches the references that the loader has bound already.
 */
#include "client/runtime/interpose/redirect.h"

#include <assert.h>
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "client/runtime/core/dynamic.h"
#include "client/runtime/interpose/native.h"
#include "client/runtime/interpose/new_delete.h"
#include "proto/base/text.h"

/* What has been changed in one allocator. */
struct redirection {
	struct dynamic dynamic;
	struct patch patch;
	usable_size_function *usable_size;
	uintptr_t lowest, highest; /* of the originals */
	size_t count;
	struct {
		uintptr_t original, replacement;
	} changes[NATIVE_COUNT + 1];
};

static bool started, is_interposed, wraps_measuring;
static const struct link_map *last_at_start;
static _Atomic int64_t gaps;
static __typeof__(dlmopen) *next_dlmopen;
/* Held while `redirection` is in use, which is too large for some threads' stacks. */
static atomic_flag patching = ATOMIC_FLAG_INIT;
static struct redirection redirection;

static void note_gap(enum gap gap)
{
	gaps |= gap;
	runtime_note_gap(gap);
	if (gap == GAP_ALLOCATOR)
		idle_turn_off(GAP_IDLE_ALLOCATOR);
}

int64_t redirect_gaps(void)
{
	return gaps;
}

static bool is_ours(const void *function)
{
	return module_of(function) == module_of(&started);
}

/* The exported function that passes its calls on to `original`, or NULL. */
static void *exported_for(const void *original)
{
#define TRY(name)                            \
	if (original == bare_allocator.name) \
		return name;
	TRY(malloc)
	TRY(free)
	TRY(calloc)
	TRY(realloc)
	TRY(posix_memalign)
	TRY(memalign)
	TRY(aligned_alloc)
	TRY(valloc)
	TRY(pvalloc)
	TRY(malloc_usable_size)
#undef TRY
	return NULL;
}

/* An allocator that has been unloaded leaves its wrappers to the next one. */
static bool is_unused(enum native_index index)
{
	const struct link_map *module = module_of(native_targets[index].original);
	struct dynamic dynamic;

	if (!module)
		return true;
	dynamic = dynamic_of(module);
	return dynamic_function(&dynamic, native_forms[index].name) != native_wrapper(index);
}

static void replace(Elf64_Sym *symbol, const void *replacement)
{
	uintptr_t bias = redirection.dynamic.module->l_addr, original = bias + symbol->st_value;

	assert(redirection.count < COUNT_OF(redirection.changes) && is_ours(replacement));
	redirection.changes[redirection.count].original = original;
	redirection.changes[redirection.count++].replacement = (uintptr_t)replacement;
	redirection.lowest = MIN(redirection.lowest, original);
	redirection.highest = MAX(redirection.highest, original);
	patch_word(&redirection.patch, &symbol->st_value, (uintptr_t)replacement - bias);
}

/* An allocator's calls to its own functions must not count again, even if they are bound lazily. */
static void bind_own_calls(const Elf64_Sym *symbol, uintptr_t original)
{
	const struct dynamic *dynamic = &redirection.dynamic;
	const struct relocations *plt = &dynamic->relocations[0];
	struct patch patch = {.module = dynamic->module};

	for (const Elf64_Rela *each = plt->first; each < plt->end; each++) {
		uintptr_t *slot = (uintptr_t *)(dynamic->module->l_addr + each->r_offset);

		if (&dynamic->symbols[ELF64_R_SYM(each->r_info)] == symbol && *slot != original)
			patch_word(&patch, slot, original);
	}
	redirection.patch.failed |= !patch_end(&patch);
}

static void redirect_function(enum native_index index)
{
	const struct native_form *form = &native_forms[index];
	Elf64_Sym *symbol = dynamic_symbol(&redirection.dynamic, form->name);
	bool is_common = index < NATIVE_COMMON_COUNT;
	void *original, *replacement;

	if (!symbol)
		return;
	original = (void *)(redirection.dynamic.module->l_addr + symbol->st_value);
	if (is_ours(original))
		return;
	if (!is_common)
		bind_own_calls(symbol, (uintptr_t)original);
	if (!(replacement = exported_for(original))) {
		if (is_common && !is_unused(index))
			index += NATIVE_COMMON_COUNT;
		if (!is_unused(index)) {
			redirection.patch.failed = true;
			return;
		}
		/* The list has each sized free after its helper, which is redirected by now. */
		native_targets[index] = (struct native_target){
			original, redirection.usable_size,
			form->kind == NATIVE_FREE_SIZED
				? dynamic_function(&redirection.dynamic, form->helper)
				: NULL};
		replacement = native_wrapper(index);
	}
	replace(symbol, replacement);
}

static void rebind(struct patch *patch, const Elf64_Rela *relocation)
{
	uintptr_t *slot = (uintptr_t *)(patch->module->l_addr + relocation->r_offset), value;
	uint64_t type = ELF64_R_TYPE(relocation->r_info);

	if ((type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT && type != R_X86_64_64) ||
	    (uintptr_t)slot % sizeof *slot || (value = *slot) < redirection.lowest ||
	    value > redirection.highest)
		return;
	for (size_t i = 0; i < redirection.count; i++) {
		if (value == redirection.changes[i].original) {
			patch_word(patch, slot, redirection.changes[i].replacement);
			return;
		}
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
	return patch_end(&patch);
}

/* tcmalloc's MallocExtension measures blocks through a table of the allocator's own. */
static bool rebind_virtual_functions(const struct dynamic *dynamic)
{
	struct patch patch = {.module = dynamic->module};

	for (const Elf64_Rela *each = dynamic->relocations[1].first;
	     each < dynamic->relocations[1].end; each++)
		if (strstr(dynamic->names + dynamic->symbols[ELF64_R_SYM(each->r_info)].st_name,
			   "TCMallocImplementation"))
			rebind(&patch, each);
	return patch_end(&patch);
}

static usable_size_function *usable_size_in(const struct dynamic *dynamic)
{
	static const char names[][24] = {"malloc_usable_size", "mi_usable_size", "tc_malloc_size",
					 "je_malloc_usable_size"};
	void *function = NULL;

	for (size_t i = 0; !function && i < COUNT_OF(names); i++)
		function = dynamic_function(dynamic, names[i]);
	return function;
}

static void redirect_allocator(const struct dynamic *dynamic, bool is_libc)
{
	Elf64_Sym *measure = dynamic_symbol(dynamic, "malloc_usable_size");
	bool complete;

	redirection.dynamic = *dynamic;
	redirection.patch = (struct patch){.module = dynamic->module};
	redirection.usable_size = usable_size_in(dynamic);
	redirection.count = redirection.highest = 0;
	redirection.lowest = UINTPTR_MAX;
	if (is_ours(redirection.usable_size))
		return;
	/* glibc's reallocarray calls the program's realloc, which is seen. */
	for (enum native_index index = 0; index < NATIVE_COMMON_COUNT; index++)
		if (!is_libc || index != NATIVE_FIRST_reallocarray)
			redirect_function(index);
	for (enum native_index index = 2 * NATIVE_COMMON_COUNT;
	     !is_libc && index < (wraps_measuring ? NATIVE_COUNT : NATIVE_MEASURING); index++)
		redirect_function(index);
	/* Only our function can measure a block of the runtime's own heap. */
	if (is_libc && measure && exported_for(redirection.usable_size))
		replace(measure, malloc_usable_size);
	complete = patch_end(&redirection.patch);
	for (const struct link_map *module = modules_first_loaded(); module && redirection.count;
	     module = module->l_next)
		if (module != dynamic->module && module_of(module->l_ld) == module)
			complete &= rebind_module(module);
	if (!complete || (wraps_measuring && !rebind_virtual_functions(dynamic)))
		note_gap(GAP_ALLOCATOR);
}

static bool is_plugin(const struct link_map *module)
{
	while ((module = module->l_prev))
		if (module == last_at_start)
			return true;
	return false;
}

static void redirect_module(const struct link_map *module)
{
	struct dynamic dynamic = dynamic_of(module);
	bool is_libc = module == module_of(gnu_get_libc_version());
	bool has_natives = allocator_has_native_functions(&dynamic);

	if (is_libc || allocator_is_tracked(module))
		redirect_allocator(&dynamic, is_libc);
	/* An allocator inside a larger module gets calls from there that cannot be redirected. */
	else if (has_natives || (dynamic_symbol(&dynamic, "malloc") && is_plugin(module)))
		note_gap(GAP_ALLOCATOR);
}

void redirect_measuring_too(void)
{
	wraps_measuring = !started;
}

const char *redirect_obstacle_to_moving(void)
{
	struct dynamic allocator = dynamic_of(module_of(bare_allocator.malloc));

	if (!wraps_measuring || gaps & GAP_ALLOCATOR)
		return "some calls to its allocator cannot be seen";
	if (!allocator_is_glibc() &&
	    !(allocator_has_native_functions(&allocator) && allocator_is_complete()))
		return "its allocator is not glibc, jemalloc, tcmalloc or mimalloc";
	return NULL;
}

COLD void redirect_start(void)
{
	KEEP_ERRNO;

	if (started || atomic_flag_test_and_set(&patching))
		return;
	operators_resolve();
	next_dlmopen = dlsym(RTLD_NEXT, "dlmopen");
	is_interposed = allocator_is_interposed();
	if (!is_interposed)
		note_gap(GAP_ALLOCATOR);
	for (const struct link_map *module = modules_first_loaded(); is_interposed && module;
	     module = module->l_next) {
		last_at_start = module;
		redirect_module(module);
	}
	started = true;
	atomic_flag_clear(&patching);
}

void redirect_loaded(const struct link_map *module)
{
	if (is_interposed && module && !atomic_flag_test_and_set(&patching)) {
		redirect_module(module);
		atomic_flag_clear(&patching);
	}
}

/* Another namespace has a libc of its own. The call must be a jump: dlmopen looks at its caller. */
EXPORT void *dlmopen(Lmid_t namespace, const char *file, int flags)
{
	redirect_start();
	if (namespace != LM_ID_BASE)
		note_gap(GAP_NAMESPACE);
	return next_dlmopen(namespace, file, flags);
}

/*
 * Exporting mallocx would mislead a program that probes for jemalloc, and would not reach a plug-in
 * loaded with RTLD_DEEPBIND. So the runtime patches the allocator's own symbol table instead: each
 * symbol exists exactly where it did, and any lookup that finds it gets the wrapper. Then it
 * patches the references that the loader has bound already.
 */
#include "client/runtime/interpose/redirect.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "client/runtime/core/dynamic.h"
#include "client/runtime/core/settings.h"
#include "client/runtime/interpose/native.h"
#include "client/runtime/interpose/new_delete.h"
#include "client/runtime/interpose/rebinding.h"
#include "proto/base/text.h"

/* The allocator that is being redirected. */
struct redirection {
	struct dynamic dynamic;
	usable_size_function *usable_size;
	bool failed;
};

static bool started, is_interposed, wraps_measuring, is_late;
static const struct link_map *last_at_start;
static _Atomic int64_t gaps;
static __typeof__(dlmopen) *next_dlmopen;
/* Held while `redirection` and rebinding.c are in use. */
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

static bool is_libc(const struct link_map *module)
{
	return module == module_of(gnu_get_libc_version());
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
	redirection.failed |= !patch_end(&patch);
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
	if (!is_common || (is_late && !is_libc(redirection.dynamic.module)))
		bind_own_calls(symbol, (uintptr_t)original);
	if (!(replacement = exported_for(original))) {
		if (is_common && !is_unused(index))
			index += NATIVE_COMMON_COUNT;
		if (!is_unused(index)) {
			redirection.failed = true;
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
	rebinding_replace(symbol, replacement);
}

/* tcmalloc's MallocExtension measures blocks through a table of the allocator's own. */
static bool is_virtual_function(const char *name)
{
	return strstr(name, "TCMallocImplementation");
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

static void redirect_allocator(const struct dynamic *dynamic)
{
	Elf64_Sym *measure = dynamic_symbol(dynamic, "malloc_usable_size");
	bool of_libc = is_libc(dynamic->module);

	redirection = (struct redirection){*dynamic, usable_size_in(dynamic), false};
	if (is_ours(redirection.usable_size))
		return;
	rebinding_begin(dynamic->module, is_late);
	/* glibc's reallocarray calls the program's realloc, which is seen. */
	for (enum native_index index = 0; index < NATIVE_COMMON_COUNT; index++)
		if (!of_libc || index != NATIVE_FIRST_reallocarray)
			redirect_function(index);
	for (enum native_index index = 2 * NATIVE_COMMON_COUNT;
	     !of_libc && index < (wraps_measuring ? NATIVE_COUNT : NATIVE_MEASURING); index++)
		redirect_function(index);
	/* Only our function can measure a block of the runtime's own heap. */
	if (of_libc && measure && exported_for(redirection.usable_size))
		rebinding_replace(measure, malloc_usable_size);
	/* libc calls malloc as any module does, for strdup and the like. */
	if (!rebinding_end(is_late && of_libc) || redirection.failed ||
	    (wraps_measuring && !rebinding_of_own(is_virtual_function)))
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
	bool has_natives = allocator_has_native_functions(&dynamic);

	if (is_libc(module) || allocator_is_tracked(module))
		redirect_allocator(&dynamic);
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

static bool is_allocation_function(const char *name)
{
	for (enum native_index index = 0; index < NATIVE_COMMON_COUNT; index++)
		if (strcmp(native_forms[index].name, name) == 0)
			return true;
	return strcmp(name, "malloc_usable_size") == 0;
}

/* All else that a preloaded runtime would interpose, such as mmap, execve and prctl. */
static bool redirect_rest_of_libc(void)
{
	struct dynamic own = dynamic_of(module_of(&started)),
		       libc = dynamic_of(module_of(gnu_get_libc_version()));

	rebinding_begin(libc.module, true);
	for (size_t i = dynamic_symbol_count(&own); i--;) {
		const char *name = own.names + own.symbols[i].st_name;
		Elf64_Sym *symbol = dynamic_symbol(&libc, name);

		if (symbol && dynamic_symbol(&own, name) && !is_allocation_function(name))
			rebinding_replace(symbol, dynamic_function(&own, name));
	}
	return rebinding_end(false);
}

bool redirect_is_interposed(void)
{
	return is_interposed;
}

void redirect_late(void)
{
	gaps = 0;
	is_late = true;
	last_at_start = NULL;
	for (const struct link_map *module = modules_first_loaded(); module;
	     module = module->l_next) {
		struct dynamic dynamic = dynamic_of(module);

		if (module_is_runtime(module))
			continue;
		redirect_module(module);
		/* tcmalloc has an mmap of its own, which does not call libc's. */
		if (!is_libc(module) && dynamic_symbol(&dynamic, "mmap"))
			settings.hello.schema.tracks_mappings = false;
	}
	if (!redirect_rest_of_libc())
		note_gap(GAP_ALLOCATOR);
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

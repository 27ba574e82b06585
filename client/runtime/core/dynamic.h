/*
 * Reads and patches the dynamic symbols and relocations of loaded modules. Nothing here takes the
 * loader's lock or allocates, as dlsym would.
 */
#pragma once

#include <link.h>

#include "client/runtime/arch/attributes.h"
#include "proto/base/cursor.h"

struct dynamic {
	const struct link_map *module;
	Elf64_Sym *symbols;
	const char *names;
	const uint32_t *gnu_hash, *sysv_hash; /* either may be NULL */
	/* Those of the PLT, then the others that name a symbol. */
	struct relocations {
		const Elf64_Rela *first, *end;
	} relocations[2];
};

/* The loaded module that holds an address, or NULL. */
struct link_map *module_of(const void *address);

/* Whether this is libmemprofd_rt or libmemprofd_rt_libc. */
bool module_is_runtime(const struct link_map *module);

/* The first module in the loader's list. Walk that only at start-up, or inside dlopen. */
const struct link_map *modules_first_loaded(void);

struct dynamic dynamic_of(const struct link_map *module);

/* The entry of a function that the module defines, and its address. NULL if there is none. */
Elf64_Sym *dynamic_symbol(const struct dynamic *dynamic, const char *name);
void *dynamic_function(const struct dynamic *dynamic, const char *name);

size_t dynamic_symbol_count(const struct dynamic *dynamic);

/* Its program headers, for elf_segment. */
struct slice module_segments(const struct link_map *module);

/* Whether the module needs, other than weakly, a symbol whose name starts with `prefix`. */
bool dynamic_imports(const struct dynamic *dynamic, const char *prefix);

/* Writes to a module's read-only memory. Start with only `module` set, and end with patch_end. */
struct patch {
	const struct link_map *module;
	uintptr_t start, end; /* the pages that are writable for now */
	int protection;	      /* what they had before */
	bool failed;
};

void patch_word(struct patch *patch, uintptr_t *word, uintptr_t value);

/* False if the kernel refused any of the writes. */
bool patch_end(struct patch *patch);

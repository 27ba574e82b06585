/* Chooses what to read among the files of one module. Only the child process uses this. */
#pragma once

#include "daemon/symbols/child.h"
#include "proto/import/debug_files.h"

enum symbol_source {
	SOURCE_SYMTAB,
	SOURCE_DYNSYM,
	SOURCE_MINI_DEBUG_INFO, /* .gnu_debugdata: a compressed file with what .dynsym lacks */
	SOURCE_COUNT
};

struct sources {
	struct debug_files files;
	size_t own[CHILD_MAX_FILES + 1], own_count; /* the files that belong to the module */
	struct buf tables[SOURCE_COUNT], mini_debug_info;
	size_t tables_read;
};

/* `paths` has the most trusted first. `files` must have been initialized. */
void sources_open(struct sources *sources, char **paths, size_t count, const char *build_id);
void sources_read_debug_info(struct sources *sources);

/* The function at an address by the symbol tables, or NULL; and its start by the unwind tables. */
const char *sources_symbol(struct sources *sources, uint64_t address);
uint64_t sources_function_start(const struct sources *sources, uint64_t address);

/* Whether a file shows that the module is known by a hash of its content. */
bool sources_lack_build_id(const struct sources *sources);
int64_t sources_code_address(const struct sources *sources);

/* Whether the DWARF is that of a library that came with the system. */
bool sources_are_system(const struct sources *sources);

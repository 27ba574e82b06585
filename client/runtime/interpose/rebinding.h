/*
 * Replaces functions of a loaded module: in its symbol table, which serves all later lookups, and
 * in the references that the loader has bound already. Only one thread at a time may be in here.
 */
#pragma once

#include "client/runtime/core/dynamic.h"

void rebinding_begin(const struct link_map *module, bool can_be_undone);
void rebinding_replace(Elf64_Sym *symbol, const void *replacement);

/* Patches the references of all other modules. False if some could not be written. */
bool rebinding_end(bool in_own_module_too);

/* After that, patches the module's own data that refers to the chosen symbols. */
bool rebinding_of_own(bool (*is_chosen)(const char *name));

/* Restores all that can be undone. The loader's list must hold still meanwhile. */
void rebinding_undo(void);

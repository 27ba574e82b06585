/* What the daemon knows the process and its modules by. */
#pragma once

#include "client/runtime/core/modules.h"

/* Notes the program's path and id. Children inherit them. */
void identity_init(void);

/* The program's path, which was read before any sandbox could hide it. NULL before that. */
const char *identity_program_path(void);

/* The process's greeting. The first call draws its id. */
const struct wire_hello *identity_greeting(void);

/* A module's build id. One that has none is known by its file's hash, which takes time once. */
const struct build_id *identity_of_module(struct module *module);

/* Appends the module's MODULE message. */
void identity_put_module(struct buf *out, unsigned number);

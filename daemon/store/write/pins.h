/*
 * Pins the modules that connected senders have defined. A sender sends a module's file only once,
 * so the file must be kept even while no stored row uses it. Any thread may call these.
 */
#pragma once

#include "proto/formats/elf.h"

/* False without memory. */
bool pins_add(int64_t uid, const struct build_id *build_id);
void pins_remove(int64_t uid, const struct build_id *build_id);

/*
 * Calls `remove` unless the module is pinned, and blocks new pins meanwhile. `build_id` is in hex.
 */
void pins_unless(int64_t uid, const char *build_id, void remove(const char *path),
		 const char *path);

/*
 * The modules that connected senders have defined. Their files are sent once, so they must stay
 * even while no stored row uses them. Any thread may call.
 */
#pragma once

#include "proto/formats/elf.h"

/* False without memory. */
bool pins_add(int64_t uid, const struct build_id *build_id);
void pins_remove(int64_t uid, const struct build_id *build_id);

/* Calls `remove` unless the module, whose build id is in hex, is pinned; none is pinned meanwhile.
 */
void pins_unless(int64_t uid, const char *build_id, void remove(const char *path),
		 const char *path);

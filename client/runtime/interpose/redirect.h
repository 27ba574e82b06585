/* Makes the calls that would bypass the runtime's exported functions come to it all the same. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* Redirects the allocators that are loaded, once. Call it before any block is tracked. */
void redirect_start(void);

/* The same for a module that has just been loaded, if it is an allocator. */
void redirect_loaded(const struct link_map *module);

/* The gaps that a forked child has too, because it has the same modules. */
int64_t redirect_gaps(void);

/* For --idle, before the start: also redirects the functions that only ask about a block. */
void redirect_measuring_too(void);

/* Why the allocator could be handed a block that --idle has moved; or NULL. */
const char *redirect_obstacle_to_moving(void);

/* Whether the runtime was there from the start, ahead of the allocator. */
bool redirect_is_interposed(void);

/*
 * If it was not, this brings all the calls here, until rebinding_undo. The loader's list must hold
 * still meanwhile.
 */
void redirect_late(void);

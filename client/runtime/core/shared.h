/*
 * The memory of the process's shared table (proto/wire/shared_table.h). It begins as private pages,
 * and moves into a memfd for each daemon that it is offered to. An entry's address never changes.
 * A daemon can write to the memfd, so no pointer, size or index is ever read back from it.
 */
#pragma once

#include "client/runtime/core/runtime.h"
#include "proto/wire/shared_reader.h"

void shared_init(void);

/* Makes the table if the process has none yet. NULL without memory. */
struct shared_header *shared_get(void);

/*
 * Appends an entry in two steps, with a lock held in between. The first returns the zeroed content
 * for the caller to fill, or NULL if there is no room. `is_last_resort` may use a little more room.
 */
void *shared_begin_entry(enum shared_kind kind, size_t size, bool is_last_resort);
void shared_end_entry(void);

/* Sets or clears some of enum shared_flag. */
void shared_set_flags(unsigned flags, bool on);

/* Maps this much more now, for a time when the table cannot grow. */
void shared_reserve(size_t bytes);

/* Returns a new memfd for shared_move, or -1. */
int shared_new_file(void);

/* Continues the table in that file. Nobody may change a context meanwhile. */
bool shared_move(int fd);

/* For a child that fork has left in the middle of a change: gives it pages to finish it in. */
void shared_detach(void);

/* Unmaps the table. Only pages_release may follow. */
void shared_release(void);

/* The table as its reader wants it. */
struct shared_source shared_own_source(void);

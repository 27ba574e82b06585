/* A running process as `memprofctl attach` sees it from outside: its memory, threads and modules.
 */
#pragma once

#include <elfutils/libdwfl.h>

#include "proto/base/buf.h"
#include "proto/base/cursor.h"
#include "proto/base/problem.h"

enum module_role {
	ROLE_OTHER,
	ROLE_LIBC, /* and the vDSO */
	ROLE_LOADER,
	ROLE_ALLOCATOR,
	ROLE_RUNTIME,
};

struct target {
	pid_t pid;
	int memory;
	int64_t patience_ms; /* for a thread to come to a point where it can be used */
	Dwfl *modules;
	Dwfl_Module *libc, *loader, *runtime; /* or NULL */
	uintptr_t sigreturn;
	uintptr_t loader_state;
	size_t loader_state_bytes;
};

bool target_open(struct target *target, pid_t pid, int64_t patience_ms, struct problem *problem);
void target_close(struct target *target);

/* Call it again once the process has loaded the runtime. */
bool target_read_modules(struct target *target, struct problem *problem);

bool target_read(const struct target *target, uintptr_t address, void *out, size_t size);
bool target_write(const struct target *target, uintptr_t address, const void *bytes, size_t size);

/* The address of a symbol that the module defines, or 0. `size` may be NULL. */
uintptr_t target_symbol(Dwfl_Module *module, const char *name, size_t *size);

enum module_role target_role_of(Dwfl_Module *module);

/* Fills an array of pid_t with its threads, the main one first. */
void target_list_threads(const struct target *target, struct buf *threads);

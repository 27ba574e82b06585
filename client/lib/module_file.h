/* Finds the files behind a module, since the daemon may not be allowed to. */
#pragma once

#include "client/lib/stream.h"
#include "proto/formats/elf.h"

/* A module as the dynamic loader mapped it. */
struct loaded_module {
	uintptr_t bias;
	struct build_id build_id;
	uint64_t layout; /* a hash of its program headers */
	bool is_program;
};

/* Whether 8 bytes can be read at an address. The runtime has its own, which heeds sandboxes. */
typedef bool readable_test(uintptr_t address);
readable_test address_is_readable;

/* Describes the module that holds `address`, without a lock. Returns its link map, or NULL. */
struct link_map *module_loaded_at(const void *address, readable_test *is_readable,
				  struct loaded_module *module);

/* The path to show for a module. */
void module_path(const struct link_map *map, char out[PATH_MAX]);

/* Makes a relative path absolute, so that it outlasts a chdir. */
void module_anchor_path(char path[PATH_MAX]);

/*
 * Opens the file that `module` was loaded from; -1 if it is gone or has been replaced. Unless `id`
 * is NULL, it becomes what the module is known by, in either case.
 */
int module_open(const struct loaded_module *module, const char *path, struct build_id *id);

/* Its build id, or else a stand-in for the hash of its file. */
struct build_id module_id_without_file(const struct loaded_module *module, const char *path);

/*
 * Passes on `fd`, unless it is -1, and then each debug file that it links to. `visit` closes them.
 */
typedef void module_file_visitor(void *argument, int fd, const char *path);
void module_visit_files(int fd, const char *path, module_file_visitor *visit, void *argument);

/* Defines a module and sends `file`, which it takes over, and the debug file that it links to. */
bool module_announce(struct stream *stream, uint64_t number, const struct build_id *id,
		     const char *path, struct own_fd file);

/*
 * Finds a module's debug information where gdb would: its debug file, dwz's shared file, and its
 * .dwo or .dwp files. A file is believed only if its id or checksum is the one that is asked for.
 */
#pragma once

#include "proto/base/problem.h"
#include "proto/formats/debug_info.h"
#include "proto/formats/debug_places.h"

struct debug_file {
	char *path;
	struct slice content;
	bool is_used; /* as a part of the DWARF that is being read */
};

struct debug_files {
	const char *module_path;
	/* Unless it is UNKNOWN, the search opens only files that are this user's or everyone's. */
	int64_t user;
	const char *spare_parts; /* a glob of files to try when all else fails; or NULL */

	struct debug_info info;
	bool has_info;
	size_t source;	/* the file that `info` is of */
	struct buf all; /* struct debug_file */

	const char *damage; /* of a file that could not be used at all */
	size_t missing_count;
	struct debug_part first_missing;
	struct table tried;
	bool has_offered_own, has_offered_spares;
};

void debug_files_init(struct debug_files *files, const char *module_path, int64_t user);
void debug_files_free(struct debug_files *files);

static inline size_t debug_files_count(const struct debug_files *files)
{
	return BUF_COUNT(&files->all, struct debug_file);
}

/* Valid until another file is added, which looking up an address may do. */
static inline struct debug_file *debug_files_at(const struct debug_files *files, size_t index)
{
	return &BUF_ITEMS(&files->all, struct debug_file)[index];
}

/* Maps a file and returns its index. Its content is empty if it cannot be read. */
size_t debug_files_add(struct debug_files *files, const char *path);

/* Whether `candidate` is the debug file of `module`, by its build id or else by its checksum. */
bool debug_file_belongs(struct slice module, struct slice candidate);

/* Reads the DWARF of that file, if it has any. Returns `has_info`. */
bool debug_files_read(struct debug_files *files, size_t index);

/* Likewise, or else that of its debug file. */
bool debug_files_read_or_find(struct debug_files *files, size_t index);

/* False if nothing that was needed so far is missing or damaged. */
bool debug_files_describe_fault(const struct debug_files *files, struct problem *problem);

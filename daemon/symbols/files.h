/*
 * The daemon's copies of ELF files: STATE/symbols/OWNER/BUILD_ID/SIZE. The owner is the uid that
 * sent the file, or "added"; the size tells a stripped file from its debug file.
 */
#pragma once

#include "daemon/core/config.h"
#include "daemon/store/db/db.h"
#include "proto/formats/elf.h"

#define SYSTEM_DEBUG_FILES "/usr/lib/debug/.build-id"

/* The owner of what `symbols add` brings, which serves every user. */
#define OWNER_ADDED UNKNOWN

struct file_name {
	int64_t owner;
	int64_t size;
	struct build_id build_id;
};

/* Creates the directories, and removes what an earlier daemon left half written. */
int files_prepare(const struct config *config, struct problem *problem);

/* Whether the file is there already. That counts as a use. */
bool files_have(const struct config *config, const struct file_name *name);

/* Where a file is put together before it is kept. */
void files_incoming_path(const struct config *config, const char *name, char out[PATH_MAX]);
void files_remove_abandoned(const struct config *config);

/* Copies a sent file to `path`, and checks that it is ELF with no other build id. */
int files_receive(const struct file_name *name, int fd, const char *path, struct problem *problem);

/* Moves `path` into place. A user's least recently used files make room; added ones never go. */
int files_keep(const struct config *config, const struct file_name *name, const char *path,
	       struct problem *problem);

/*
 * Removes the files of modules that have no row and that no sender has defined. Added files stay
 * for keep-days after their last use.
 */
void files_expire(const struct config *config, struct db *db);

/* Appends the paths that may serve a user's module, each with its NUL, the most trusted first. */
void files_list(const struct config *config, int64_t uid, const char *build_id, struct buf *paths);

/*
 * The daemon's copies of ELF files: STATE/symbols/OWNER/BUILD_ID/SIZE. The owner is the uid that
 * sent the file, or "added"; the size tells a stripped file from its debug file.
 */
#pragma once

#include "daemon/core/config.h"
#include "daemon/store/db/db.h"
#include "proto/formats/elf.h"

#define SYSTEM_DEBUG_FILES "/usr/lib/debug/.build-id"

/* The owner of files from `symbols add`. Those are used for every user's modules. */
#define OWNER_ADDED UNKNOWN

struct file_name {
	int64_t owner;
	int64_t size;
	struct build_id build_id;
};

/* Creates the directories, and removes what an earlier daemon left half written. */
int files_prepare(const struct config *config, struct problem *problem);

/* Whether the daemon has the file already. If so, this marks it as recently used. */
bool files_have(const struct config *config, const struct file_name *name);

/* The path at which a file is written before files_keep moves it into place. */
void files_incoming_path(const struct config *config, const char *name, char out[PATH_MAX]);
void files_remove_abandoned(const struct config *config);

/* Copies a sent file to `path`. It must be ELF, and its build id, if it has one, must match. */
int files_receive(const struct file_name *name, int fd, const char *path, struct problem *problem);

/*
 * Moves `path` into place. To stay within the quota, it removes the user's least recently used
 * files. Files from `symbols add` are never removed for that.
 */
int files_keep(const struct config *config, const struct file_name *name, const char *path,
	       struct problem *problem);

/*
 * Removes the files of modules that are neither in the database nor in use by a connected sender.
 * Files from `symbols add` stay for keep-days after their last use.
 */
void files_expire(const struct config *config, struct db *db);

/*
 * Appends the paths of the files to try for a user's module, the most trusted first. Each ends with
 * a NUL.
 */
void files_list(const struct config *config, int64_t uid, const char *build_id, struct buf *paths);

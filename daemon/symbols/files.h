/*
 * The daemon's copies of ELF files: STATE/symbols/OWNER/BUILD_ID/SIZE[.ROLE]. The owner is the uid
 * that sent the file, "added" or "fetched"; the size tells a stripped file from its debug file.
 */
#pragma once

#include "daemon/core/config.h"
#include "daemon/store/db/db.h"
#include "proto/formats/elf.h"

/* The owner of files from `symbols add`. Those are used for every user's modules. */
#define OWNER_ADDED UNKNOWN
/* The owner of files from debuginfod, which serve every user too. */
#define OWNER_FETCHED ((int64_t)-2)

enum file_role {
	FILE_PLAIN,
	FILE_OF_SYSTEM, /* from /usr/lib/debug in the sender's container */
	FILE_FETCHED,
	FILE_PART, /* an added .dwo, .dwp or dwz file, which any module may need */
};

struct file_name {
	int64_t owner;
	int64_t size;
	struct build_id build_id;
	enum file_role role;
};

enum file_role files_role(const char *path);

/* The role of a file that a process has sent. */
enum file_role files_role_of_sent(int fd);

/* Creates the directories, and removes what an earlier daemon left half written. */
int files_prepare(const struct config *config, struct problem *problem);

/* Whether the daemon has the file already. If so, this marks it as recently used. */
bool files_have(const struct config *config, const struct file_name *name);

/* The path at which a file is written before files_keep moves it into place. */
void files_incoming_path(const struct config *config, const char *name, char out[PATH_MAX]);
void files_remove_abandoned(const struct config *config);

/* Checks that a file is ELF, and not a module of another build, and syncs it. */
int files_check(const struct file_name *name, int fd, struct problem *problem);

/* Copies a sent file to `path`, and checks the copy. */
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

/* Appends a glob for the files of role FILE_PART. */
void files_put_added_parts(const struct config *config, struct buf *pattern);

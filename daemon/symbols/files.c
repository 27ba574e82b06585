#include "daemon/symbols/files.h"

#include <errno.h>
#include <glob.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>

#include "daemon/core/counters.h"
#include "daemon/core/directories.h"
#include "daemon/core/log.h"
#include "daemon/store/read/lookups.h"
#include "daemon/store/write/pins.h"
#include "proto/base/clock.h"
#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/formats/debug_places.h"
#include "proto/transport/mapping.h"

#define ABANDONED_AFTER_MS HOUR_MS
/* Each file counts for this much more than its size, so that the quota also limits their number. */
#define OVERHEAD_BYTES (16 * KIBIBYTE)

struct kept_file {
	const char *path;
	int64_t cost, used_ms;
};

static const char *const role_suffixes[] = {"", ".system", ".fetched", ".part"};

enum file_role files_role(const char *path)
{
	const char *suffix = strrchr(path, '.');
	enum file_role role = FILE_PART;

	while (role && !(suffix && strcmp(suffix, role_suffixes[role]) == 0))
		role--;
	return role;
}

enum file_role files_role_of_sent(int fd)
{
	char link[32], path[PATH_MAX];
	ssize_t size;

	snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
	size = readlink(link, path, sizeof path - 1);
	path[MAX(size, 0)] = '\0';
	return strstr(path, SYSTEM_DEBUG_ROOT "/") ? FILE_OF_SYSTEM : FILE_PLAIN;
}

static const char *owner_name(int64_t owner, char out[24])
{
	snprintf(out, 24, "%" PRId64, owner);
	return owner == OWNER_ADDED ? "added" : owner == OWNER_FETCHED ? "fetched" : out;
}

static void put_pattern(const struct config *config, const char *directory, const char *pattern,
			struct buf *out)
{
	for (const char *character = config->state_dir; *character; character++)
		buf_printf(out, strchr("*?[\\", *character) ? "\\%c" : "%c", *character);
	buf_printf(out, "/symbols/%s/%s", directory, pattern);
}

void files_put_added_parts(const struct config *config, struct buf *pattern)
{
	put_pattern(config, "added", "*/*", pattern);
	buf_put_text(pattern, role_suffixes[FILE_PART]);
}

/* The files that match STATE/symbols/`directory`/`pattern`. Free them with globfree. */
static glob_t find(const struct config *config, const char *directory, const char *pattern)
{
	struct buf escaped = {0};
	glob_t found = {0};

	put_pattern(config, directory, pattern, &escaped);
	glob(buf_text(&escaped), 0, NULL, &found);
	buf_free(&escaped);
	return found;
}

static bool system_path(const char *build_id, char out[PATH_MAX])
{
	return path_format(out, SYSTEM_DEBUG_FILES "/%.2s/%s.debug", build_id, build_id + 2) &&
	       access(out, R_OK) == 0;
}

static int64_t modified_ms(const struct stat *status)
{
	return status->st_mtim.tv_sec * SECOND_MS + status->st_mtim.tv_nsec / 1000000;
}

static void remove_incoming(const struct config *config, int64_t before_ms)
{
	glob_t found = find(config, "incoming", "*");
	struct stat status;

	for (size_t i = 0; i < found.gl_pathc; i++)
		if (stat(found.gl_pathv[i], &status) == 0 && modified_ms(&status) < before_ms)
			unlink(found.gl_pathv[i]);
	globfree(&found);
}

void files_remove_abandoned(const struct config *config)
{
	char directory[PATH_MAX];
	struct stat status;

	/* Ages are by the file system's clock, or a file that is being written could look old. */
	files_incoming_path(config, "", directory);
	if (utimensat(AT_FDCWD, directory, NULL, 0) == 0 && stat(directory, &status) == 0)
		remove_incoming(config, modified_ms(&status) - ABANDONED_AFTER_MS);
}

void files_incoming_path(const struct config *config, const char *name, char out[PATH_MAX])
{
	path_format(out, "%s/symbols/incoming/%s", config->state_dir, name);
}

int files_prepare(const struct config *config, struct problem *problem)
{
	char path[PATH_MAX];
	int rc;

	files_incoming_path(config, "", path);
	if ((rc = directory_create(path, 0700)) < 0) {
		problem_describe(problem, "cannot create %.400s: %s", path, strerror(-rc));
		problem_hint(problem, "check the state directory's permissions");
		return rc;
	}
	remove_incoming(config, INT64_MAX);
	return 0;
}

static void path_of(const struct config *config, const struct file_name *name, char out[PATH_MAX])
{
	char owner[24], build_id[BUILD_ID_TEXT_SIZE];

	text_hex(build_id, name->build_id.bytes, name->build_id.size);
	path_format(out, "%s/symbols/%s/%s/%" PRId64 "%s", config->state_dir,
		    owner_name(name->owner, owner), build_id, name->size,
		    role_suffixes[name->role]);
}

bool files_have(const struct config *config, const struct file_name *name)
{
	char path[PATH_MAX], build_id[BUILD_ID_TEXT_SIZE];
	struct stat status;

	text_hex(build_id, name->build_id.bytes, name->build_id.size);
	if (name->role == FILE_OF_SYSTEM && system_path(build_id, path) &&
	    stat(path, &status) == 0 && status.st_size == name->size)
		return true;
	path_of(config, name, path);
	return utimensat(AT_FDCWD, path, NULL, 0) == 0;
}

int files_check(const struct file_name *name, int fd, struct problem *problem)
{
	struct slice content = mapping_of(fd);
	Elf64_Ehdr header;
	bool is_elf = elf_header(content, &header);
	struct build_id claimed =
		elf_is_debug_part(content) ? name->build_id : elf_build_id(content);

	mapping_free(content);
	if (!is_elf || (claimed.size && !build_id_equal(&claimed, &name->build_id)))
		return problem_set(problem, -ENOEXEC, "it is not an ELF file of that build");
	return fdatasync(fd) == 0 ? 0 : problem_set(problem, -EIO, "%s", strerror(errno));
}

static int copy_and_check(const struct file_name *name, int from, int to, struct problem *problem)
{
	for (off_t offset = 0; offset < name->size;) {
		ssize_t size = sendfile(to, from, &offset, (size_t)(name->size - offset));

		if (size <= 0)
			return problem_set(problem, -EIO, "%s",
					   size ? strerror(errno) : "it shrank meanwhile");
	}
	return files_check(name, to, problem);
}

int files_receive(const struct file_name *name, int fd, const char *path, struct problem *problem)
{
	int copy = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600), rc;

	if (copy < 0)
		return problem_set(problem, -EIO, "%s", strerror(errno));
	rc = copy_and_check(name, fd, copy, problem);
	close(copy);
	return rc;
}

static int by_last_use(const void *left, const void *right)
{
	return ORDER(((const struct kept_file *)left)->used_ms,
		     ((const struct kept_file *)right)->used_ms);
}

/* Also removes the directories of its build and its owner, if that leaves them empty. */
static void remove_file(const char *path)
{
	char directory[PATH_MAX];

	unlink(path);
	if (path_format(directory, "%s", path) && rmdir(dirname(directory)) == 0)
		rmdir(dirname(directory));
}

static void evict(const char *path)
{
	counters.files_evicted++;
	log_limited("removing %s to stay within symbol-quota", path);
	remove_file(path);
}

static void expire_file(const struct config *config, struct db *db, const char *path)
{
	char name[PATH_MAX], *rest = name;
	const char *owner, *build_id;
	int64_t uid = OWNER_ADDED;
	struct stat status;

	path_format(name, "%s", path + strlen(config->state_dir) + strlen("/symbols/"));
	owner = strsep(&rest, "/");
	build_id = strsep(&rest, "/");
	if (strcmp(owner, "fetched") == 0)
		uid = OWNER_FETCHED;
	else if (strcmp(owner, "added") != 0 && !parse_count(owner, &uid))
		return;
	if (lookups_have_module(db, build_id, MAX(uid, UNKNOWN)) || db->error)
		return;
	if (uid != OWNER_ADDED ||
	    (stat(path, &status) == 0 && modified_ms(&status) < wall_ms() - config->keep_days_ms))
		pins_unless(uid, build_id, remove_file, path);
}

void files_expire(const struct config *config, struct db *db)
{
	glob_t found = find(config, "*", "*/*");

	for (size_t i = 0; i < found.gl_pathc; i++)
		expire_file(config, db, found.gl_pathv[i]);
	globfree(&found);
}

static bool make_room(const struct config *config, const struct file_name *name)
{
	char owner[24];
	glob_t found = find(config, owner_name(name->owner, owner), "*/*");
	struct kept_file *files = calloc(found.gl_pathc + 1, sizeof *files);
	int64_t total = name->size + OVERHEAD_BYTES;
	bool may_evict = name->owner != OWNER_ADDED && total <= config->symbol_quota, fits;
	size_t count = 0;
	struct stat status;

	for (size_t i = 0; files && i < found.gl_pathc; i++) {
		if (stat(found.gl_pathv[i], &status) < 0)
			continue;
		files[count] = (struct kept_file){
			found.gl_pathv[i], status.st_size + OVERHEAD_BYTES, modified_ms(&status)};
		total += files[count++].cost;
	}
	if (count)
		qsort(files, count, sizeof *files, by_last_use);
	for (size_t i = 0; may_evict && i < count && total > config->symbol_quota; i++) {
		evict(files[i].path);
		total -= files[i].cost;
	}
	fits = files && total <= config->symbol_quota;
	free(files);
	globfree(&found);
	return fits;
}

int files_keep(const struct config *config, const struct file_name *name, const char *path,
	       struct problem *problem)
{
	char target[PATH_MAX], *slash;
	int rc;

	if (!files_have(config, name) && !make_room(config, name)) {
		problem_describe(problem, "it does not fit in symbol-quota");
		problem_hint(problem,
			     "raise --symbol-quota, or remove files from %.300s/symbols/added",
			     config->state_dir);
		return -EDQUOT;
	}
	path_of(config, name, target);
	slash = strrchr(target, '/');
	*slash = '\0';
	rc = directory_create(target, 0700);
	*slash = '/';
	if (rc < 0 || rename(path, target) < 0)
		return problem_set(problem, -EIO, "%s", strerror(rc < 0 ? -rc : errno));
	counters.files_stored++;
	return 0;
}

static void list_owned(const struct config *config, int64_t owner, const char *build_id,
		       struct buf *paths)
{
	char name[24], pattern[BUILD_ID_TEXT_SIZE + 2];
	glob_t found;

	snprintf(pattern, sizeof pattern, "%s/*", build_id);
	found = find(config, owner_name(owner, name), pattern);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		utimensat(AT_FDCWD, found.gl_pathv[i], NULL, 0);
		buf_put(paths, found.gl_pathv[i], strlen(found.gl_pathv[i]) + 1);
	}
	globfree(&found);
}

void files_list(const struct config *config, int64_t uid, const char *build_id, struct buf *paths)
{
	char path[PATH_MAX];

	list_owned(config, OWNER_ADDED, build_id, paths);
	if (system_path(build_id, path))
		buf_put(paths, path, strlen(path) + 1);
	list_owned(config, OWNER_FETCHED, build_id, paths);
	list_owned(config, uid, build_id, paths);
}

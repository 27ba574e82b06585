#include "client/ctl/commands/file_list.h"

#include <errno.h>
#include <fts.h>
#include <stdlib.h>

#include "client/ctl/print/output.h"
#include "proto/import/importer.h"

struct dated_file {
	char *path;
	struct timespec modified;
};

static int by_name(const FTSENT **a, const FTSENT **b)
{
	return strverscmp((*a)->fts_name, (*b)->fts_name);
}

static bool is_directory(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static int64_t add_one(struct buf *files, const char *path)
{
	char *copy = buf_reserve(files, sizeof copy) ? strdup(path) : NULL;

	if (copy) {
		BUF_ITEMS(files, char *)[BUF_COUNT(files, char *)] = copy;
		files->size += sizeof copy;
		return 0;
	}
	return fail("%s: out of memory", path);
}

/* A link to a file counts. A link to a directory, which could lead in a circle, does not. */
static bool is_file(const FTSENT *entry)
{
	struct stat status;

	return entry->fts_info == FTS_F ||
	       (entry->fts_info == FTS_SL && stat(entry->fts_path, &status) == 0 &&
		S_ISREG(status.st_mode));
}

int64_t file_list_add(struct buf *files, char *path)
{
	int64_t failures = 0;
	FTSENT *entry;
	FTS *walk;

	if (strcmp(path, "-") == 0 || !is_directory(path))
		return add_one(files, path);
	if (!(walk = fts_open((char *[]){path, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR,
			      by_name)))
		return fail("%s: %s", path, strerror(errno));
	while ((entry = fts_read(walk))) {
		if (entry->fts_level && entry->fts_name[0] == '.')
			fts_set(walk, entry, FTS_SKIP);
		else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR ||
			 entry->fts_info == FTS_NS)
			failures += fail("%s: %s", entry->fts_path, strerror(entry->fts_errno));
		else if (is_file(entry))
			failures += add_one(files, entry->fts_path);
	}
	fts_close(walk);
	return failures;
}

static int by_age(const void *left, const void *right)
{
	const struct dated_file *a = left, *b = right;

	return import_order(a->modified, a->path, b->modified, b->path);
}

void file_list_sort_by_time(struct buf *files)
{
	size_t count = BUF_COUNT(files, char *);
	struct dated_file *dated = calloc(count + 1, sizeof *dated);
	struct stat status;

	if (!dated)
		return;
	for (size_t i = 0; i < count; i++) {
		dated[i].path = BUF_ITEMS(files, char *)[i];
		if (stat(dated[i].path, &status) == 0)
			dated[i].modified = status.st_mtim;
	}
	qsort(dated, count, sizeof *dated, by_age);
	for (size_t i = 0; i < count; i++)
		BUF_ITEMS(files, char *)[i] = dated[i].path;
	free(dated);
}

void file_list_free(struct buf *files)
{
	for (size_t i = 0; i < BUF_COUNT(files, char *); i++)
		free(BUF_ITEMS(files, char *)[i]);
	buf_free(files);
}

static bool add_binaries_at(struct binaries *binaries, char *path)
{
	struct buf files = {0};
	bool found = false;
	int error = 0;

	file_list_add(&files, path);
	for (size_t i = 0; i < BUF_COUNT(&files, char *); i++) {
		found |= binaries_add(binaries, BUF_ITEMS(&files, char *)[i]) != NULL;
		error = errno;
	}
	file_list_free(&files);
	if (!found && (is_directory(path) || error == ENOEXEC))
		fail("--binary %s: no 64-bit executable, library or debug file is there", path);
	else if (!found)
		fail("--binary %s: %s", path, strerror(error));
	return found;
}

bool file_list_add_binaries(struct binaries *binaries, char **paths)
{
	for (; *paths; paths++)
		if (!add_binaries_at(binaries, *paths))
			return false;
	return true;
}

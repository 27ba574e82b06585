#include "proto/import/debug_files.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

#include "proto/base/text.h"
#include "proto/import/binaries.h"
#include "proto/transport/mapping.h"

struct tried_path {
	struct hash128 key;
};

void debug_files_init(struct debug_files *files, const char *module_path, int64_t user)
{
	*files = (struct debug_files){module_path, user, .tried = TABLE_OF(struct tried_path)};
}

void debug_files_free(struct debug_files *files)
{
	if (files->has_info)
		debug_info_close(&files->info);
	for (size_t i = 0; i < debug_files_count(files); i++) {
		free(debug_files_at(files, i)->path);
		mapping_free(debug_files_at(files, i)->content);
	}
	buf_free(&files->all);
	table_free(&files->tried);
}

static size_t add_opened(struct debug_files *files, const char *path, int fd)
{
	struct debug_file file = {NULL, mapping_of(fd), false};
	size_t index = debug_files_count(files);

	if (fd >= 0)
		close(fd);
	need_memory(buf_push(&files->all, &file, sizeof file));
	debug_files_at(files, index)->path = strdup(path);
	need_memory(debug_files_at(files, index)->path);
	return index;
}

size_t debug_files_add(struct debug_files *files, const char *path)
{
	return add_opened(files, path, mapping_open(path));
}

/*
 * Adds the file at a path that the module has led to. False if there is none, or none that is new.
 */
PRINTF_LIKE(2, 3) static bool add_found(struct debug_files *files, const char *format, ...)
{
	const struct binaries access = {.on_behalf = files->user != UNKNOWN,
					.user = (uid_t)files->user};
	struct buf path = {0};
	struct hash128 key;
	va_list arguments;
	bool is_new = false;
	int fd = -1;

	va_start(arguments, format);
	buf_vprintf(&path, format, arguments);
	va_end(arguments);
	key = hash128(path.data, path.size);
	need_memory(!path.failed && table_insert(&files->tried, &key, &is_new));
	if (is_new && (fd = binaries_open(&access, buf_text(&path))) >= 0)
		add_opened(files, buf_text(&path), fd);
	buf_free(&path);
	return fd >= 0;
}

static bool add_by_id(struct debug_files *files, const struct build_id *id)
{
	char text[BUILD_ID_TEXT_SIZE];

	text_hex(text, id->bytes, id->size);
	return id->size && add_found(files, SYSTEM_DEBUG_FILES "/%.2s/%s.debug", text, text + 2);
}

/* Adds the file at `root`, the directory of `neighbour`, `subdirectory` and `name`. */
static bool add_beside(struct debug_files *files, const char *root, const char *neighbour,
		       const char *subdirectory, const char *name)
{
	return add_found(files, "%s%.*s%s%s", root, (int)(text_basename(neighbour) - neighbour),
			 neighbour, subdirectory, name);
}

static const char *real_path(const char *path, char out[PATH_MAX])
{
	return realpath(path, out) ? out : path;
}

static bool has_part(struct debug_files *files, const struct debug_part *wanted)
{
	size_t source;
	bool has = debug_info_has_part(&files->info, wanted, &source);

	if (has && source < debug_files_count(files))
		debug_files_at(files, source)->is_used = true;
	return has;
}

/* Offers the file that was added last. */
static bool gives_part(struct debug_files *files, const struct debug_part *wanted)
{
	size_t last = debug_files_count(files) - 1;

	debug_info_offer(&files->info, debug_files_at(files, last)->content, last);
	return has_part(files, wanted);
}

static bool find_part_near(struct debug_files *files, const struct debug_part *wanted,
			   const char *neighbour)
{
	const char *name = wanted->name;

	if (!wanted->is_shared && add_found(files, "%s.dwp", neighbour) &&
	    gives_part(files, wanted))
		return true;
	return name && ((name[0] != '/' && add_beside(files, "", neighbour, "", name) &&
			 gives_part(files, wanted)) ||
			(add_beside(files, "", neighbour, "", text_basename(name)) &&
			 gives_part(files, wanted)));
}

static bool find_part_by_name(struct debug_files *files, const struct debug_part *wanted)
{
	const char *name = wanted->name ? wanted->name : "";
	const char *directory = wanted->directory && name[0] != '/' ? wanted->directory : "";
	char real[PATH_MAX];

	if (find_part_near(files, wanted, files->module_path) ||
	    find_part_near(files, wanted, real_path(files->module_path, real)) ||
	    find_part_near(files, wanted,
			   real_path(debug_files_at(files, files->source)->path, real)))
		return true;
	return (add_found(files, "%s%s%s", directory, directory[0] ? "/" : "", name) &&
		gives_part(files, wanted)) ||
	       (add_by_id(files, &wanted->id) && gives_part(files, wanted)) ||
	       (add_found(files, SYSTEM_DEBUG_ROOT "/%s", name) && gives_part(files, wanted)) ||
	       (add_found(files, SYSTEM_DEBUG_ROOT "/%s.dwp", text_basename(files->module_path)) &&
		gives_part(files, wanted));
}

static void offer_from(struct debug_files *files, size_t first)
{
	for (size_t i = first; i < debug_files_count(files); i++)
		if (elf_is_debug_part(debug_files_at(files, i)->content))
			debug_info_offer(&files->info, debug_files_at(files, i)->content, i);
}

static void offer_spares(struct debug_files *files)
{
	size_t first = debug_files_count(files);
	glob_t found = {0};

	glob(files->spare_parts, GLOB_NOSORT, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		debug_files_add(files, found.gl_pathv[i]);
	globfree(&found);
	offer_from(files, first);
}

static void find_part(void *argument, const struct debug_part *wanted)
{
	struct debug_files *files = argument;

	if (!files->has_offered_own)
		offer_from(files, 0);
	files->has_offered_own = true;
	if (has_part(files, wanted) || find_part_by_name(files, wanted))
		return;
	if (files->spare_parts && !files->has_offered_spares)
		offer_spares(files);
	files->has_offered_spares = true;
	if (!has_part(files, wanted) && !files->missing_count++)
		files->first_missing = *wanted;
}

bool debug_files_read(struct debug_files *files, size_t index)
{
	if (files->has_info)
		return true;
	files->source = index;
	files->has_info = debug_info_open(&files->info, debug_files_at(files, index)->content,
					  find_part, files);
	if (!files->has_info) {
		files->damage = files->info.damage ? files->info.damage : files->damage;
		debug_info_close(&files->info);
	}
	return files->has_info;
}

bool debug_file_belongs(struct slice module, struct slice candidate)
{
	struct build_id id = elf_build_id(module), claimed = elf_build_id(candidate);
	uint32_t crc;

	if (id.size && claimed.size)
		return build_id_equal(&id, &claimed);
	return candidate.size && elf_debug_link(module, &crc) &&
	       crc32_z(0, candidate.data, candidate.size) == crc;
}

/* Reads the file that was added last. */
static bool read_separate(struct debug_files *files, struct slice module)
{
	size_t last = debug_files_count(files) - 1;
	struct slice candidate = debug_files_at(files, last)->content;

	if (debug_file_belongs(module, candidate))
		return debug_files_read(files, last);
	files->damage = "the debug file that it links to is of another build";
	return false;
}

bool debug_files_read_or_find(struct debug_files *files, size_t index)
{
	struct slice module = debug_files_at(files, index)->content;
	struct build_id id = elf_build_id(module);
	const char *link = elf_debug_link(module, &(uint32_t){0});
	char real[PATH_MAX];
	const char *paths[] = {files->module_path, real_path(files->module_path, real)};

	if (debug_files_read(files, index) ||
	    (add_by_id(files, &id) && read_separate(files, module)))
		return true;
	for (size_t i = 0; link && i < COUNT_OF(paths); i++)
		for (size_t at = 0; at < COUNT_OF(debug_link_places); at++)
			if (add_beside(files, debug_link_places[at].root, paths[i],
				       debug_link_places[at].subdirectory, link) &&
			    read_separate(files, module))
				return true;
	return false;
}

bool debug_files_describe_fault(const struct debug_files *files, struct problem *problem)
{
	const struct debug_part *part = &files->first_missing;
	const char *damage = files->has_info ? files->info.damage : files->damage;
	const char *name = part->name ? part->name : "one without a name";

	if (files->missing_count && part->is_shared) {
		problem_describe(problem, "dwz's shared file %.300s is missing or of another build",
				 name);
		problem_hint(problem, "install its package, or run 'memprofctl symbols add' on it");
	} else if (files->missing_count) {
		problem_describe(
			problem, "%zu .dwo file%s missing or of another build, such as %.300s",
			files->missing_count, files->missing_count > 1 ? "s are" : " is", name);
		problem_hint(problem, "put its .dwp file beside the module, or run "
				      "'memprofctl symbols add' on the module where it was built");
	} else if (damage) {
		problem_describe(problem, "%s", damage);
		problem_hint(problem, "run 'memprofctl symbols add' on an intact debug file of "
				      "this build");
	}
	return files->missing_count || damage;
}

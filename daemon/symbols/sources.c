#include "daemon/symbols/sources.h"

#include <lzma.h>

#include "daemon/symbols/files.h"
#include "daemon/symbols/symbol_table.h"
#include "proto/base/text.h"

#define UNPACK_STEP_BYTES ((size_t)256 << 10)

static struct slice own_content(const struct sources *sources, size_t number)
{
	return debug_files_at(&sources->files, sources->own[number])->content;
}

static bool has_id(struct slice content, const char *build_id)
{
	struct build_id id = elf_module_id(content);
	char text[BUILD_ID_TEXT_SIZE];

	text_hex(text, id.bytes, id.size);
	return strcmp(text, build_id) == 0;
}

void sources_open(struct sources *sources, char **paths, size_t count, const char *build_id)
{
	struct debug_files *files = &sources->files;
	bool is_settled[CHILD_MAX_FILES];
	size_t identified;

	count = MIN(count, CHILD_MAX_FILES);
	for (size_t i = 0; i < count; i++) {
		struct slice content =
			debug_files_at(files, debug_files_add(files, paths[i]))->content;

		if (!(is_settled[i] = elf_is_debug_part(content)) &&
		    (is_settled[i] = has_id(content, build_id)))
			sources->own[sources->own_count++] = i;
	}
	/* Without build ids, only .gnu_debuglink's checksum ties a debug file to its module. */
	identified = sources->own_count;
	for (size_t i = 0; i < count; i++)
		for (size_t known = 0; !is_settled[i] && known < identified; known++)
			if ((is_settled[i] = debug_file_belongs(own_content(sources, known),
								debug_files_at(files, i)->content)))
				sources->own[sources->own_count++] = i;
}

void sources_read_debug_info(struct sources *sources)
{
	struct debug_files *files = &sources->files;

	for (size_t i = 0; i < sources->own_count; i++)
		if (debug_files_read(files, sources->own[i]))
			return;
	for (size_t i = 0; i < sources->own_count; i++) {
		if (debug_files_read_or_find(files, sources->own[i])) {
			sources->own[sources->own_count++] = files->source;
			return;
		}
	}
}

/* symbol-memory bounds what comes out. */
static bool unpack_xz(struct buf *out, struct slice packed)
{
	lzma_stream stream = {.next_in = packed.data, .avail_in = packed.size};
	lzma_ret status = lzma_stream_decoder(&stream, UINT64_MAX, 0);

	for (out->size = 0; status == LZMA_OK; out->size = stream.total_out) {
		need_memory(buf_reserve(out, UNPACK_STEP_BYTES));
		stream.next_out = out->data + out->size;
		stream.avail_out = UNPACK_STEP_BYTES;
		status = lzma_code(&stream, LZMA_FINISH);
	}
	lzma_end(&stream);
	return status == LZMA_STREAM_END;
}

static bool read_table(struct sources *sources, enum symbol_source source, struct slice elf)
{
	struct buf *spans = &sources->tables[source], *mini = &sources->mini_debug_info;
	struct slice packed;

	if (source != SOURCE_MINI_DEBUG_INFO)
		return symbol_table_read(spans, elf,
					 source == SOURCE_SYMTAB ? SHT_SYMTAB : SHT_DYNSYM);
	if (!(packed = elf_section(elf, ".gnu_debugdata")).size)
		return false;
	if (unpack_xz(mini, packed))
		return symbol_table_read(spans, (struct slice){mini->data, mini->size}, SHT_SYMTAB);
	sources->files.damage = "its .gnu_debugdata is damaged";
	return false;
}

/* A table is read only once an address has been missing from those before it. */
const char *sources_symbol(struct sources *sources, uint64_t address)
{
	const char *name = NULL;

	for (enum symbol_source source = 0; !name && source < SOURCE_COUNT; source++) {
		if (source == sources->tables_read) {
			for (size_t i = 0; i < sources->own_count; i++)
				if (read_table(sources, source, own_content(sources, i)))
					break;
			sources->tables_read++;
		}
		name = symbol_table_name(&sources->tables[source], address);
	}
	return name;
}

uint64_t sources_function_start(const struct sources *sources, uint64_t address)
{
	uint64_t start = 0;

	for (size_t i = 0; !start && i < sources->own_count; i++)
		start = unwind_table_function(own_content(sources, i), address);
	return start;
}

bool sources_lack_build_id(const struct sources *sources)
{
	return sources->own_count && !elf_build_id(own_content(sources, 0)).size;
}

int64_t sources_code_address(const struct sources *sources)
{
	Elf64_Phdr code;

	for (size_t i = 0; i < sources->own_count; i++)
		if (elf_code_segment(own_content(sources, i), &code))
			return saturate(code.p_vaddr);
	return UNKNOWN;
}

static bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool sources_are_system(const struct sources *sources)
{
	const struct debug_files *files = &sources->files;
	const char *path;

	if (!files->has_info)
		return false;
	path = debug_files_at(files, files->source)->path;
	/* A server may have the user's own libraries too. Those are rarely in /usr/lib. */
	if (files_role(path) == FILE_FETCHED)
		return starts_with(files->module_path, "/lib") ||
		       starts_with(files->module_path, "/usr/lib");
	return files_role(path) == FILE_OF_SYSTEM || starts_with(path, SYSTEM_DEBUG_ROOT "/");
}

/* The child's side of a lookup: picks the files that belong to the module, and answers. */
#include <errno.h>
#include <libiberty/demangle.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <zlib.h>

#include "daemon/symbols/child.h"
#include "daemon/symbols/files.h"
#include "daemon/symbols/symbol_table.h"
#include "proto/base/text.h"
#include "proto/formats/debug_info.h"
#include "proto/formats/elf.h"
#include "proto/transport/mapping.h"

#define LOW_PRIORITY 5
/* Escaping a name's invalid UTF-8 can make it four times as long. */
#define MAX_SYMBOL_BYTES ((size_t)FRAME_MAX_TEXT / 4)

struct candidate {
	struct slice content;
	Elf *elf; /* NULL unless the file belongs to the module */
	int fd;
	bool is_system;
};

static struct {
	struct candidate files[CHILD_MAX_FILES];
	size_t count;
	struct debug_info debug_info;
	bool is_system;
	struct buf symbols;
} module;

static void limit_self(rlim_t memory)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_NAME, CHILD_NAME);
	setpriority(PRIO_PROCESS, 0, LOW_PRIORITY);
	setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
	(void)memory; /* a sanitizer's shadow memory would exceed the limit */
#else
	setrlimit(RLIMIT_DATA, &(struct rlimit){memory, memory});
#endif
}

static bool has_id(struct slice content, const char *build_id)
{
	struct build_id id = elf_module_id(content);
	char text[BUILD_ID_TEXT_SIZE];

	text_hex(text, id.bytes, id.size);
	return strcmp(text, build_id) == 0;
}

/* Without build ids, only the checksum in .gnu_debuglink ties a debug file to its module. */
static bool is_linked(struct slice content)
{
	uint32_t crc;

	for (size_t i = 0; i < module.count; i++)
		if (module.files[i].elf && elf_debug_link(module.files[i].content, &crc) &&
		    crc32_z(0, content.data, content.size) == crc)
			return true;
	return false;
}

static void open_files(char **paths, size_t count, const char *build_id)
{
	struct candidate *file;

	elf_version(EV_CURRENT);
	module.count = MIN(count, CHILD_MAX_FILES);
	for (size_t i = 0; i < module.count; i++) {
		file = &module.files[i];
		file->fd = mapping_open(paths[i]);
		file->content = mapping_of(file->fd);
		file->is_system =
			strncmp(paths[i], SYSTEM_DEBUG_FILES, strlen(SYSTEM_DEBUG_FILES)) == 0;
		if (has_id(file->content, build_id))
			file->elf = elf_begin(file->fd, ELF_C_READ_MMAP, NULL);
	}
	for (file = module.files; file < module.files + module.count; file++)
		if (!file->elf && file->content.size && is_linked(file->content))
			file->elf = elf_begin(file->fd, ELF_C_READ_MMAP, NULL);
}

static void choose_sources(int quality)
{
	static const unsigned tables[] = {SHT_SYMTAB, SHT_DYNSYM};

	for (size_t i = 0; quality == QUALITY_DEBUG_INFO && i < module.count; i++) {
		if (module.files[i].elf &&
		    debug_info_open(&module.debug_info, module.files[i].elf)) {
			module.is_system = module.files[i].is_system;
			break;
		}
	}
	for (size_t table = 0; table < COUNT_OF(tables); table++)
		for (size_t i = 0; i < module.count; i++)
			if (module.files[i].elf &&
			    symbol_table_read(&module.symbols, module.files[i].elf, tables[table]))
				return;
}

/* NULL unless the name is mangled. */
static char *demangle(const char *name)
{
	return name && strlen(name) <= MAX_SYMBOL_BYTES
		       ? cplus_demangle(name, DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI)
		       : NULL;
}

/*
 * Returns a copy in valid UTF-8 and of bounded length, or NULL for NULL. The copy lasts until this
 * address has been answered.
 */
static const char *keep(struct buf *kept, const char *text)
{
	char *valid = text ? text_valid((struct slice){(const uint8_t *)text,
						       strnlen(text, MAX_SYMBOL_BYTES)})
			   : NULL;

	kept->failed |= text && !valid;
	buf_put(kept, &valid, sizeof valid);
	return valid;
}

/*
 * The symbol table may have a qualified name where DWARF has none, as for gcc's local C++
 * functions.
 */
static void finish_frame(struct buf *kept, struct frame *frame, const char *directory,
			 const char *symbol)
{
	char *demangled = demangle(frame->linkage_name);
	struct buf path = {0};

	if (frame->file && frame->file[0] != '/' && directory && directory[0] == '/') {
		buf_printf(&path, "%s/%s", directory, frame->file);
		frame->file = buf_text(&path);
		kept->failed |= path.failed;
	}
	if (!demangled)
		demangled = demangle(symbol);
	frame->function = keep(kept, demangled	       ? demangled
				     : frame->function ? frame->function
						       : frame->linkage_name);
	frame->linkage_name = keep(kept, frame->linkage_name);
	frame->file = keep(kept, frame->file);
	free(demangled);
	buf_free(&path);
}

static void answer(struct buf *out, uint64_t address)
{
	const char *name = symbol_table_name(&module.symbols, address), *directory = NULL;
	char *symbol = name ? strndup(name, strcspn(name, "@")) : NULL;
	struct symbols symbols = {.quality = QUALITY_DEBUG_INFO};
	struct frame *frames = symbols.frames;
	struct buf kept = {.failed = name && !symbol};

	if (module.debug_info.dwarf)
		symbols.count = debug_info_frames(&module.debug_info, address, frames, &directory);
	if (!symbols.count)
		frames[0] = (struct frame)FRAME_UNKNOWN;
	if (symbols.count <= 1 && !frames[0].linkage_name) {
		frames[0].linkage_name = symbol;
		symbols.count = symbols.count || symbol;
		symbols.quality = symbols.count ? QUALITY_SYMBOL_TABLE : QUALITY_NONE;
	}
	for (size_t i = 0; i < symbols.count; i++)
		finish_frame(&kept, &frames[i], directory, i + 1 == symbols.count ? symbol : NULL);
	code_symbols(&(struct coder){.out = out}, &symbols);
	out->failed |= kept.failed;
	for (size_t i = 0; i < BUF_COUNT(&kept, char *); i++)
		free(BUF_ITEMS(&kept, char *)[i]);
	buf_free(&kept);
	free(symbol);
}

static void describe_module(struct buf *out)
{
	struct module_info info = {.code_address = UNKNOWN, .is_system = module.is_system};
	Elf64_Phdr code;

	for (size_t i = 0; i < module.count && info.code_address == UNKNOWN; i++)
		if (module.files[i].elf && elf_code_segment(module.files[i].content, &code))
			info.code_address = saturate(code.p_vaddr);
	child_code_module(&(struct coder){.out = out}, &info);
}

int child_main(int argc, char **argv)
{
	struct slice addresses = mapping_of(STDIN_FILENO);
	struct cursor in = cursor_over(addresses);
	struct buf out = {0};
	bool whole;

	if (argc < CHILD_ARG_FILES)
		return 2;
	limit_self(strtoull(argv[CHILD_ARG_MEMORY], NULL, 10));
	open_files(argv + CHILD_ARG_FILES, (size_t)argc - CHILD_ARG_FILES,
		   argv[CHILD_ARG_BUILD_ID]);
	errno = 0;
	choose_sources((int)strtol(argv[CHILD_ARG_QUALITY], NULL, 10));
	/* libdw reports running out of memory as a file without DWARF. */
	whole = !module.symbols.failed && (module.debug_info.dwarf || errno != ENOMEM);
	describe_module(&out);
	while (whole && in.left)
		answer(&out, cursor_fixed(&in, sizeof(uint64_t)));
	whole = whole && !out.failed && out.size &&
		fwrite(out.data, 1, out.size, stdout) == out.size && fflush(stdout) == 0;
	buf_free(&out);
	return !whole;
}

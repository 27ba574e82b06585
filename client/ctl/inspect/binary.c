#include "client/ctl/inspect/binary.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/xattr.h>

#include "client/ctl/inspect/libraries.h"
#include "proto/base/machine.h"
#include "proto/base/text.h"
#include "proto/transport/mapping.h"

#define DEFAULT_PATH "/bin:/usr/bin"
#define MAX_INTERPRETERS 5
#define MAX_SCRIPT_LINE 256

static bool find_command(const char *command, char out[PATH_MAX])
{
	const char *variable = getenv("PATH"), *directories = variable ? variable : DEFAULT_PATH;
	struct stat status;

	while (!strchr(command, '/')) {
		int size = (int)strcspn(directories, ":");

		snprintf(out, PATH_MAX, "%.*s%s%s", size, directories, size ? "/" : "", command);
		if (access(out, X_OK) == 0 && stat(out, &status) == 0 && S_ISREG(status.st_mode))
			return true;
		if (!directories[size])
			break;
		directories += size + 1;
	}
	return snprintf(out, PATH_MAX, "%s", command) < PATH_MAX && access(out, F_OK) == 0;
}

/* The program that a script's first line names, seeing through env. */
static bool find_interpreter(struct slice script, char out[PATH_MAX])
{
	char line[MAX_SCRIPT_LINE] = "", *rest, *word;

	memcpy(line, script.data + 2, MIN(script.size - 2, sizeof line - 1));
	line[strcspn(line, "\n")] = '\0';
	word = strtok_r(line, " \t", &rest);
	if (word && strcmp(text_basename(word), "env") == 0)
		while ((word = strtok_r(NULL, " \t", &rest)) &&
		       (word[0] == '-' || strchr(word, '=')))
			continue;
	return word && find_command(word, out);
}

static const char *name_at(struct slice names, uint64_t offset)
{
	return offset < names.size && !names.data[names.size - 1]
		       ? (const char *)names.data + offset
		       : "";
}

static bool starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

/* The obstacles are listed from the gravest on. */
static void note(struct binary *binary, enum binary_obstacle obstacle)
{
	if (!binary->obstacle || obstacle < binary->obstacle)
		binary->obstacle = obstacle;
}

static void read_symbols(struct binary *binary, const char *table_name, const char *names_name)
{
	static const struct {
		const char *name;
		enum binary_obstacle obstacle;
	} signs[] = {
		{"__memprof_init", OBSTACLE_LLVM_RUNTIME},
		{"__asan_init", OBSTACLE_SANITIZER},
		{"__tsan_init", OBSTACLE_SANITIZER},
		{"__msan_init", OBSTACLE_SANITIZER},
		{"__lsan_init", OBSTACLE_SANITIZER},
		{"malloc", OBSTACLE_OWN_MALLOC},
		{"je_malloc", OBSTACLE_SIDE_ALLOCATOR},
		{"mallocx", OBSTACLE_SIDE_ALLOCATOR},
		{"je_mallocx", OBSTACLE_SIDE_ALLOCATOR},
		{"_rjem_malloc", OBSTACLE_SIDE_ALLOCATOR},
		{"mi_malloc", OBSTACLE_SIDE_ALLOCATOR},
		{"tc_malloc", OBSTACLE_SIDE_ALLOCATOR},
		{"runtime.mallocgc", OBSTACLE_SIDE_ALLOCATOR},
	};
	struct slice table = elf_section(binary->file, table_name);
	struct slice names = elf_section(binary->file, names_name);
	Elf64_Sym symbol;

	for (size_t at = 0; at + sizeof symbol <= table.size; at += sizeof symbol) {
		const char *name;

		memcpy(&symbol, table.data + at, sizeof symbol);
		name = name_at(names, symbol.st_name);
		if (symbol.st_shndx == SHN_UNDEF) {
			binary->is_instrumented |= strcmp(name, "__memprof_init") == 0;
			if (strcmp(name, "dlmopen") == 0)
				note(binary, OBSTACLE_NAMESPACES);
			continue;
		}
		for (size_t i = 0; i < COUNT_OF(signs); i++)
			if (name[0] == signs[i].name[0] && strcmp(name, signs[i].name) == 0)
				note(binary, signs[i].obstacle);
	}
}

static void note_library(struct binary *binary, const char *name)
{
	if (starts_with(name, "libmemprofd_rt.so")) {
		binary->links_runtime = true;
		binary->allocator_comes_first = binary->allocator;
	} else if (starts_with(name, "libmemprofd_rt_libc.so")) {
		binary->links_libc_counting = true;
	} else if (starts_with(name, "libclang_rt.memprof")) {
		note(binary, OBSTACLE_LLVM_RUNTIME);
	} else if (starts_with(name, "libasan.") || starts_with(name, "libtsan.") ||
		   starts_with(name, "liblsan.") || starts_with(name, "libclang_rt.asan")) {
		note(binary, OBSTACLE_SANITIZER);
	} else if (!binary->allocator && starts_with(name, "lib") && strstr(name, "malloc")) {
		binary->allocator = name;
	}
}

static void read_libraries(struct binary *binary)
{
	struct slice table = elf_section(binary->file, ".dynamic");
	struct slice names = elf_section(binary->file, ".dynstr");
	Elf64_Dyn entry;

	for (size_t at = 0; at + sizeof entry <= table.size; at += sizeof entry) {
		memcpy(&entry, table.data + at, sizeof entry);
		if (entry.d_tag == DT_NEEDED)
			note_library(binary, name_at(names, entry.d_un.d_val));
	}
}

/* A library that is an allocator and nothing else is seen in full; see interpose/redirect.c. */
static void inspect_library(void *argument, const char *path)
{
	struct binary *binary = argument, library = {0};
	int fd = strstr(text_basename(path), "malloc") ? -1 : mapping_open(path);

	if (fd < 0)
		return;
	library.file = mapping_of(fd);
	close(fd);
	read_symbols(&library, ".dynsym", ".dynstr");
	read_symbols(&library, ".symtab", ".strtab");
	if (library.obstacle == OBSTACLE_SIDE_ALLOCATOR) {
		note(binary, OBSTACLE_LIBRARY_ALLOCATOR);
		snprintf(binary->library, sizeof binary->library, "%s", text_basename(path));
	}
	binary_close(&library);
}

/* A shared library has no interpreter either, but it has dynamic symbols. */
static bool is_static(struct slice file)
{
	struct slice segments = elf_segments(file);
	Elf64_Phdr segment;

	for (size_t i = 0; elf_segment(segments, i, &segment); i++)
		if (segment.p_type == PT_INTERP)
			return false;
	return elf_section(file, ".dynstr").size <= 1;
}

static bool gains_privileges(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 &&
	       ((status.st_mode & S_ISUID && status.st_uid != getuid()) ||
		(status.st_mode & S_ISGID && status.st_gid != getgid()) ||
		(getuid() && getxattr(path, "security.capability", NULL, 0) > 0));
}

static void inspect(struct binary *binary)
{
	Elf64_Ehdr header;

	if (!elf_header(binary->file, &header) || header.e_machine != MACHINE_ELF) {
		note(binary, OBSTACLE_FOREIGN);
		return;
	}
	if (is_static(binary->file))
		note(binary, OBSTACLE_STATIC);
	read_libraries(binary);
	read_symbols(binary, ".dynsym", ".dynstr");
	read_symbols(binary, ".symtab", ".strtab");
	if (!binary->links_runtime && gains_privileges(binary->path))
		note(binary, OBSTACLE_PRIVILEGED);
	if (!binary->obstacle || binary->obstacle > OBSTACLE_LIBRARY_ALLOCATOR)
		libraries_each(binary->path, inspect_library, binary);
}

static bool begins_with(struct slice file, const char *magic)
{
	return file.size >= strlen(magic) && memcmp(file.data, magic, strlen(magic)) == 0;
}

bool binary_open(struct binary *binary, const char *command, struct problem *problem)
{
	*binary = (struct binary){0};
	if (!find_command(command, binary->path))
		return problem_set(problem, false, "cannot find %.400s, here or in PATH", command);
	for (int depth = 0; depth < MAX_INTERPRETERS; depth++) {
		int fd = mapping_open(binary->path);
		bool has_interpreter;

		if (fd < 0)
			return problem_set(problem, false, "cannot read %.400s: %s", binary->path,
					   strerror(errno));
		binary->file = mapping_of(fd);
		close(fd);
		if (begins_with(binary->file, ELFMAG)) {
			inspect(binary);
			return true;
		}
		has_interpreter = begins_with(binary->file, "#!") &&
				  find_interpreter(binary->file, binary->path);
		binary_close(binary);
		if (!(binary->is_script = has_interpreter))
			break;
	}
	return problem_set(problem, false,
			   "%.400s is neither an ELF file nor a script whose interpreter is there",
			   command);
}

void binary_close(struct binary *binary)
{
	mapping_free(binary->file);
	binary->file = (struct slice){0};
}

void binary_describe_obstacle(const struct binary *binary, struct problem *problem)
{
	static const char *const words[][2] = {
		[OBSTACLE_FOREIGN] = {"is not an " MACHINE_NAME
				      " program, so nothing can be intercepted",
				      "build it for " MACHINE_NAME},
		[OBSTACLE_STATIC] = {"is statically linked, so nothing can be intercepted",
				     "link it dynamically, or report with libmemprofd"},
		[OBSTACLE_PRIVILEGED] =
			{"gains privileges when it starts, so nothing can be intercepted",
			 "run it as its owner, or run a plain copy"},
		[OBSTACLE_SANITIZER] =
			{"has a sanitizer's allocator, so nothing can be intercepted",
			 "build it without -fsanitize=address, thread, memory or leak"},
		[OBSTACLE_LLVM_RUNTIME] = {"has LLVM's runtime, which gives a profile only at exit",
					   "to stream, link it with $(memprofctl flags --link)"},
		[OBSTACLE_OWN_MALLOC] =
			{"has a built-in allocator, so nothing can be intercepted",
			 "link the allocator as a shared library, or report with libmemprofd"},
		[OBSTACLE_SIDE_ALLOCATOR] =
			{"has a built-in allocator beside malloc, whose blocks cannot be intercepted",
			 "build it to use malloc, or report with libmemprofd"},
		[OBSTACLE_LIBRARY_ALLOCATOR] =
			{"has a library with a built-in allocator, whose blocks cannot be intercepted: ",
			 "have that library use malloc, or link its allocator as a shared library"},
		[OBSTACLE_NAMESPACES] =
			{"calls dlmopen, and what it loads into a new namespace cannot be intercepted",
			 "load those libraries with dlopen; the rest of the program is profiled"},
	};

	problem_describe(problem, "%.300s %s%.100s", binary->path, words[binary->obstacle][0],
			 binary->library);
	problem_hint(problem, "%s", words[binary->obstacle][1]);
}

static bool keeps_frame_pointer(const uint8_t *rules, size_t size)
{
	/* DW_CFA_offset rbp, 2; and later DW_CFA_def_cfa_register rbp. */
	static const uint8_t saves_rbp[] = {0x86, 0x02}, follows_rbp[] = {0x0d, 0x06};
	const uint8_t saves_x29 = 0x9d, *saved = memmem(rules, size, saves_rbp, sizeof saves_rbp);

	/* There gcc describes a frame by the stack pointer either way. */
	if (MACHINE_ELF == EM_AARCH64)
		return memchr(rules, saves_x29, size);
	return saved &&
	       memmem(saved, (size_t)(rules + size - saved), follows_rbp, sizeof follows_rbp);
}

void binary_count_frames(const struct binary *binary, int64_t *functions, int64_t *framed)
{
	/* The link to the common entry, the function's range, and the size of the augmentation. */
	const size_t header_bytes = 13;
	struct cursor in = cursor_over(elf_section(binary->file, ".eh_frame"));
	uint32_t size, link;

	*functions = *framed = 0;
	while (in.left > sizeof size + header_bytes) {
		const uint8_t *entry = in.at + sizeof size;

		memcpy(&size, in.at, sizeof size);
		memcpy(&link, entry, sizeof link);
		if (size < sizeof link || size > in.left - sizeof size)
			return;
		cursor_take(&in, sizeof size + size);
		/* A function that never moves the stack pointer says nothing either way. */
		if (!link || size <= header_bytes ||
		    !memchr(entry + header_bytes, 0x0e, size - header_bytes))
			continue;
		++*functions;
		*framed += keeps_frame_pointer(entry + header_bytes, size - header_bytes);
	}
}

#include "client/ctl/attach/target.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "client/ctl/inspect/installation.h"
#include "client/runtime/arch/registers.h"
#include "proto/base/text.h"
#include "proto/formats/elf.h"
#include "proto/transport/mapping.h"

#define DELETED_MARK " (deleted)"

/* libdw passes its callbacks no argument of ours. */
static pid_t inspected;

/* Files are opened as the process sees them. One that an upgrade has replaced is read from its
 * memory. */
static int find_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
		     char **path, Elf **elf)
{
	char place[PATH_MAX + 64], program[PATH_MAX] = "";
	struct stat status;

	snprintf(place, sizeof place, "/proc/%d/exe", inspected);
	if (readlink(place, program, sizeof program - 1) <= 0 || strcmp(program, name) != 0)
		snprintf(place, sizeof place, "/proc/%d/root%s", inspected, name);
	if (name[0] == '/' && stat(place, &status) == 0)
		return S_ISREG(status.st_mode) ? mapping_open(place) : -1;
	return dwfl_linux_proc_find_elf(module, data, name, base, path, elf);
}

static int find_no_debug_file(Dwfl_Module *module UNUSED, void **data UNUSED,
			      const char *name UNUSED, Dwarf_Addr base UNUSED,
			      const char *file UNUSED, const char *link UNUSED,
			      GElf_Word checksum UNUSED, char **path UNUSED)
{
	return -1;
}

uintptr_t target_symbol(Dwfl_Module *module, const char *name, size_t *size)
{
	for (int i = module ? dwfl_module_getsymtab(module) : 0; --i > 0;) {
		GElf_Addr address;
		GElf_Sym symbol;
		const char *found =
			dwfl_module_getsym_info(module, i, &symbol, &address, NULL, NULL, NULL);

		if (!found || symbol.st_shndx == SHN_UNDEF ||
		    GELF_ST_BIND(symbol.st_info) == STB_LOCAL ||
		    strncmp(found, name, strlen(name)) != 0 || !strchr("@", found[strlen(name)]))
			continue;
		if (size)
			*size = symbol.st_size;
		return address;
	}
	return 0;
}

static enum module_role role_of(Dwfl_Module *module, const char *path)
{
	const char *name = text_basename(path);

	if (strstr(name, RUNTIME_LIBRARY))
		return ROLE_RUNTIME;
	if (strstr(path, "/libc.so.6") || path[0] == '[')
		return ROLE_LIBC;
	if (strstr(path, "/ld-linux"))
		return ROLE_LOADER;
	if (strstr(name, ".so") &&
	    (strstr(name, "malloc") ||
	     (!strstr(name, DELETED_MARK) && target_symbol(module, "malloc", NULL))))
		return ROLE_ALLOCATOR;
	return ROLE_OTHER;
}

static uintptr_t find_sigreturn(Dwfl_Module *module)
{
	struct slice code = registers_sigreturn_code, file = {0};
	const uint8_t *found;
	Elf64_Phdr segment;
	GElf_Addr bias;
	Elf *elf = dwfl_module_getelf(module, &bias);

	if (!elf || !(file.data = (const uint8_t *)elf_rawfile(elf, &file.size)) ||
	    !elf_code_segment(file, &segment) || segment.p_offset > file.size ||
	    !(found = memmem(file.data + segment.p_offset,
			     MIN(segment.p_filesz, file.size - segment.p_offset), code.data,
			     code.size)))
		return 0;
	return bias + segment.p_vaddr + (size_t)(found - file.data) - segment.p_offset;
}

static int note_module(Dwfl_Module *module, void **data, const char *path, Dwarf_Addr start,
		       void *argument)
{
	struct target *target = argument;
	enum module_role role = role_of(module, path);
	char magic[SELFMAG];

	*data = (void *)(uintptr_t)role;
	/* If something else is mapped between a file's segments, each part is listed as a module.
	 */
	if (!target_read(target, start, magic, sizeof magic) || memcmp(magic, ELFMAG, SELFMAG) != 0)
		return DWARF_CB_OK;
	/* The highest is the first to have been loaded. Another is of a namespace. */
	if (role == ROLE_LIBC && path[0] == '/')
		target->libc = module;
	else if (role == ROLE_LOADER)
		target->loader = module;
	else if (role == ROLE_RUNTIME)
		target->runtime = module;
	if (strstr(path, registers_sigreturn_module))
		target->sigreturn = find_sigreturn(module);
	return DWARF_CB_OK;
}

bool target_read_modules(struct target *target, struct problem *problem)
{
	static const Dwfl_Callbacks callbacks = {.find_elf = find_file,
						 .find_debuginfo = find_no_debug_file};

	dwfl_end(target->modules);
	target->libc = target->loader = target->runtime = NULL;
	inspected = target->pid;
	if (!(target->modules = dwfl_begin(&callbacks)) ||
	    dwfl_linux_proc_report(target->modules, target->pid) != 0 ||
	    dwfl_report_end(target->modules, NULL, NULL) != 0 ||
	    dwfl_linux_proc_attach(target->modules, target->pid, true) != 0) {
		problem_describe(problem, "cannot read the modules of process %d", target->pid);
		problem_hint(problem, "it may have just ended, or its main thread may have");
		return false;
	}
	dwfl_getmodules(target->modules, note_module, target, 0);
	target->loader_state =
		target_symbol(target->loader, "_rtld_global", &target->loader_state_bytes);
	return true;
}

enum module_role target_role_of(Dwfl_Module *module)
{
	void **data = NULL;

	if (module)
		dwfl_module_info(module, &data, NULL, NULL, NULL, NULL, NULL, NULL);
	return data ? (enum module_role)(uintptr_t)*data : ROLE_OTHER;
}

bool target_open(struct target *target, pid_t pid, int64_t patience_ms, struct problem *problem)
{
	char path[64];

	snprintf(path, sizeof path, "/proc/%d/mem", pid);
	*target = (struct target){pid, open(path, O_RDWR | O_CLOEXEC), .patience_ms = patience_ms};
	if (target->memory >= 0)
		return true;
	if (errno == ENOENT || errno == ESRCH) {
		problem_describe(problem, "no program runs as process %d", pid);
		problem_hint(problem, "give the pid as 'ps' shows it here, outside any container");
	} else {
		problem_describe(problem, "no permission to trace process %d", pid);
		problem_hint(
			problem,
			"use sudo; its own user may do so only where kernel.yama.ptrace_scope is 0");
	}
	return false;
}

void target_close(struct target *target)
{
	dwfl_end(target->modules);
	close(target->memory);
}

bool target_read(const struct target *target, uintptr_t address, void *out, size_t size)
{
	return pread(target->memory, out, size, (off_t)address) == (ssize_t)size;
}

bool target_write(const struct target *target, uintptr_t address, const void *bytes, size_t size)
{
	return pwrite(target->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

void target_list_threads(const struct target *target, struct buf *threads)
{
	const struct dirent *entry;
	char path[64];
	DIR *tasks;

	buf_truncate(threads, 0);
	snprintf(path, sizeof path, "/proc/%d/task", target->pid);
	if (!(tasks = opendir(path)))
		return;
	while ((entry = readdir(tasks))) {
		pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);

		if (thread)
			buf_put(threads, &thread, sizeof thread);
	}
	closedir(tasks);
}

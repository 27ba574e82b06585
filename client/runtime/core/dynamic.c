#include "client/runtime/core/dynamic.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "client/runtime/core/runtime.h"
#include "client/runtime/core/sandbox.h"
#include "proto/formats/elf.h"

/* A GNU hash table starts with these words. Its Bloom filter, buckets and chains follow. */
enum {
	GNU_BUCKET_COUNT,
	GNU_FIRST_HASHED,
	GNU_BLOOM_WORDS,
	GNU_HEADER_WORDS = 4,
	SYSV_SYMBOL_COUNT = 1,
};

struct link_map *module_of(const void *address)
{
	struct dl_find_object found;

	return _dl_find_object((void *)address, &found) == 0 ? found.dlfo_link_map : NULL;
}

EXPORT extern const char __memprofd_libc_marker __attribute__((weak));

bool module_is_runtime(const struct link_map *module)
{
	return module == module_of(module_is_runtime) ||
	       (&__memprofd_libc_marker && module == module_of(&__memprofd_libc_marker));
}

const struct link_map *modules_first_loaded(void)
{
	const struct link_map *module = module_of(modules_first_loaded);

	while (module && module->l_prev)
		module = module->l_prev;
	return module;
}

/* The loader adds the bias in place, unless the dynamic section is read-only. */
static void *address_in(const struct link_map *module, uintptr_t value)
{
	return (void *)(value && value < module->l_addr ? value + module->l_addr : value);
}

struct dynamic dynamic_of(const struct link_map *module)
{
	uintptr_t values[DT_NUM] = {0}, gnu_hash = 0, relative_count = 0;
	const Elf64_Rela *plt, *others;

	for (const Elf64_Dyn *entry = module->l_ld; entry && entry->d_tag; entry++) {
		if ((uint64_t)entry->d_tag < DT_NUM)
			values[entry->d_tag] = entry->d_un.d_val;
		else if (entry->d_tag == DT_GNU_HASH)
			gnu_hash = entry->d_un.d_val;
		else if (entry->d_tag == DT_RELACOUNT)
			relative_count = entry->d_un.d_val;
	}
	plt = address_in(module, values[DT_JMPREL]);
	others = address_in(module, values[DT_RELA]);
	return (struct dynamic){
		.module = module,
		.symbols = address_in(module, values[DT_SYMTAB]),
		.names = address_in(module, values[DT_STRTAB]),
		.gnu_hash = address_in(module, gnu_hash),
		.sysv_hash = address_in(module, values[DT_HASH]),
		.relocations = {{plt, plt + values[DT_PLTRELSZ] / sizeof *plt},
				{others + relative_count,
				 others + values[DT_RELASZ] / sizeof *plt}},
	};
}

static bool defines(const struct dynamic *dynamic, size_t index, const char *name)
{
	const Elf64_Sym *symbol = &dynamic->symbols[index];

	return symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
	       strcmp(dynamic->names + symbol->st_name, name) == 0;
}

static Elf64_Sym *find_by_gnu_hash(const struct dynamic *dynamic, const char *name)
{
	const uint32_t *table = dynamic->gnu_hash;
	const uint32_t *buckets = table + GNU_HEADER_WORDS + 2 * (size_t)table[GNU_BLOOM_WORDS];
	const uint32_t *chains = buckets + table[GNU_BUCKET_COUNT] - table[GNU_FIRST_HASHED];
	uint32_t hash = 5381;

	if (!table[GNU_BUCKET_COUNT])
		return NULL;
	for (const char *at = name; *at; at++)
		hash = hash * 33 + (uint8_t)*at;
	/* The lowest bit of a chain's hash marks its last symbol. */
	for (uint32_t i = buckets[hash % table[GNU_BUCKET_COUNT]]; i; i = chains[i] & 1 ? 0 : i + 1)
		if ((chains[i] ^ hash) <= 1 && defines(dynamic, i, name))
			return &dynamic->symbols[i];
	return NULL;
}

Elf64_Sym *dynamic_symbol(const struct dynamic *dynamic, const char *name)
{
	if (dynamic->gnu_hash)
		return find_by_gnu_hash(dynamic, name);
	/* Only old modules lack a GNU table, so a plain search will do. */
	for (size_t i = 1; dynamic->sysv_hash && i < dynamic->sysv_hash[SYSV_SYMBOL_COUNT]; i++)
		if (defines(dynamic, i, name))
			return &dynamic->symbols[i];
	return NULL;
}

void *dynamic_function(const struct dynamic *dynamic, const char *name)
{
	const Elf64_Sym *symbol = dynamic_symbol(dynamic, name);

	return symbol ? (void *)(dynamic->module->l_addr + symbol->st_value) : NULL;
}

size_t dynamic_symbol_count(const struct dynamic *dynamic)
{
	const uint32_t *table = dynamic->gnu_hash, *buckets;
	uint32_t last = 0;

	if (!table)
		return dynamic->sysv_hash ? dynamic->sysv_hash[SYSV_SYMBOL_COUNT] : 0;
	buckets = table + GNU_HEADER_WORDS + 2 * (size_t)table[GNU_BLOOM_WORDS];
	for (uint32_t i = 0; i < table[GNU_BUCKET_COUNT]; i++)
		last = MAX(last, buckets[i]);
	while (last && !(buckets[table[GNU_BUCKET_COUNT] + last - table[GNU_FIRST_HASHED]] & 1))
		last++;
	return last + 1;
}

bool dynamic_imports(const struct dynamic *dynamic, const char *prefix)
{
	size_t length = strlen(prefix);

	for (size_t i = 0; i < COUNT_OF(dynamic->relocations); i++) {
		const struct relocations *table = &dynamic->relocations[i];

		for (const Elf64_Rela *each = table->first; each < table->end; each++) {
			const Elf64_Sym *symbol = &dynamic->symbols[ELF64_R_SYM(each->r_info)];
			const char *name = dynamic->names + symbol->st_name;

			if (symbol->st_shndx == SHN_UNDEF &&
			    ELF64_ST_BIND(symbol->st_info) == STB_GLOBAL && name[0] == prefix[0] &&
			    strncmp(name, prefix, length) == 0)
				return true;
		}
	}
	return false;
}

struct slice module_segments(const struct link_map *module)
{
	struct dl_find_object found;

	if (!module->l_name[0])
		return (struct slice){(const uint8_t *)getauxval(AT_PHDR),
				      getauxval(AT_PHNUM) * sizeof(Elf64_Phdr)};
	if (_dl_find_object(module->l_ld, &found) != 0)
		return (struct slice){0};
	return elf_segments((struct slice){found.dlfo_map_start, SMALLEST_PAGE_BYTES});
}

/* Sets the range to the pages around `address` that the loader gave one protection. */
static void find_pages(struct patch *patch, uintptr_t address)
{
	struct slice segments = module_segments(patch->module);
	Elf64_Phdr segment;

	for (size_t i = 0; elf_segment(segments, i, &segment); i++) {
		uintptr_t start = patch->module->l_addr + segment.p_vaddr;
		uintptr_t end = start + segment.p_memsz;
		bool is_relro = segment.p_type == PT_GNU_RELRO;

		start &= ~(PAGE_BYTES - 1);
		end = is_relro ? end & ~(PAGE_BYTES - 1) : roundup(end, PAGE_BYTES);
		if (address < start || address >= end || (!is_relro && segment.p_type != PT_LOAD))
			continue;
		patch->protection = PROT_READ | (segment.p_flags & PF_X ? PROT_EXEC : 0) |
				    (segment.p_flags & PF_W && !is_relro ? PROT_WRITE : 0);
		/* A writable segment may start with pages that are read-only after relocation. */
		patch->start = patch->protection & PROT_WRITE ? address & ~(PAGE_BYTES - 1) : start;
		patch->end = patch->protection & PROT_WRITE ? patch->start + PAGE_BYTES : end;
		if (is_relro)
			return;
	}
}

static bool protect(const struct patch *patch, int more)
{
	KEEP_ERRNO;

	return patch->protection & PROT_WRITE ||
	       (sandbox_allows(NEED_PROTECT) &&
		mprotect((void *)patch->start, patch->end - patch->start,
			 patch->protection | more) == 0);
}

void patch_word(struct patch *patch, uintptr_t *word, uintptr_t value)
{
	if ((uintptr_t)word - patch->start >= patch->end - patch->start) {
		patch_end(patch);
		find_pages(patch, (uintptr_t)word);
		if (!patch->end || !protect(patch, PROT_WRITE)) {
			*patch = (struct patch){.module = patch->module, .failed = true};
			return;
		}
	}
	__atomic_store_n(word, value, __ATOMIC_RELEASE);
}

bool patch_end(struct patch *patch)
{
	if (patch->end)
		protect(patch, 0);
	patch->start = patch->end = 0;
	return !patch->failed;
}

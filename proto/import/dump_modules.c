#include "proto/import/dump_modules.h"

#include <fnmatch.h>
#include <unistd.h>

#include "proto/base/text.h"
#include "proto/import/sending.h"
#include "proto/wire/wire_dump.h"

/* Enough to tell one build from another. */
#define CHECKED_ADDRESSES 64

struct dump_module {
	const struct dump_mapping *mapping;
	struct build_id id; /* empty if addresses cannot be placed in the module's file */
	uint64_t bias;
	bool is_allocator;
	size_t address_count;
	uint64_t addresses[CHECKED_ADDRESSES]; /* some of those that have no names */
};

static const struct dump_mapping no_mapping = {.path = ""};

static bool is_library(const char *path)
{
	return fnmatch("*.so", path, 0) == 0 || fnmatch("*.so.[0-9]*", path, 0) == 0;
}

static bool is_allocator(const char *path)
{
	return fnmatch("libjemalloc*", text_basename(path), 0) == 0 ||
	       fnmatch("libtcmalloc*", text_basename(path), 0) == 0;
}

const struct dump_mapping *dump_program(const struct heap_dump *dump)
{
	const struct dump_mapping *all = BUF_ITEMS(&dump->mappings, struct dump_mapping);

	for (size_t i = 0; i < BUF_COUNT(&dump->mappings, struct dump_mapping); i++)
		if (all[i].path[0] && all[i].path[0] != '[' && !is_library(all[i].path))
			return &all[i];
	return NULL;
}

static struct dump_module *module_at(const struct dump_modules *modules, size_t mapping)
{
	return &BUF_ITEMS(&modules->modules, struct dump_module)[mapping];
}

/* A mapping that starts at 0 has the addresses of its file already. */
static uint64_t bias_in(const struct binary *binary, const struct dump_mapping *mapping)
{
	return mapping->start ? mapping->start - mapping->offset + binary->code.p_offset -
					binary->code.p_vaddr
			      : 0;
}

/* A path alone proves nothing: the file may have been rebuilt, or be another host's. */
static bool fits(const struct binaries *binaries, const struct binary *binary,
		 const struct dump_module *module)
{
	const struct dump_mapping *mapping = module->mapping;

	if (mapping->build_id.size)
		return build_id_equal(&binary->id, &mapping->build_id);
	return binary_has_calls(binaries, binary, bias_in(binary, mapping), module->addresses,
				module->address_count);
}

static bool take_if_fitting(const struct binaries *binaries, const struct binary *binary,
			    struct dump_module *module)
{
	if (!binary || !fits(binaries, binary, module))
		return false;
	module->id = binary->id;
	module->bias = bias_in(binary, module->mapping);
	return true;
}

/* Tries the files that were given, those of the same name first, and then the mapping's path. */
static void find_file(struct binaries *binaries, struct dump_module *module, bool is_program)
{
	const struct dump_mapping *mapping = module->mapping;

	if (!mapping->start)
		module->id = mapping->build_id;
	if (take_if_fitting(binaries,
			    mapping->build_id.size
				    ? binaries_of_build(binaries, &mapping->build_id, NULL)
				    : binaries_named(binaries, mapping->path),
			    module) ||
	    (mapping->path[0] == '/' &&
	     take_if_fitting(binaries, binaries_add(binaries, mapping->path), module)))
		return;
	/* A program is often copied under another name. */
	for (size_t i = 0; is_program && i < BUF_COUNT(&binaries->all, struct binary); i++)
		if (take_if_fitting(binaries, &BUF_ITEMS(&binaries->all, struct binary)[i], module))
			return;
}

static bool is_of_program(const struct dump_module *module, const struct dump_mapping *program)
{
	return program && strcmp(module->mapping->path, program->path) == 0;
}

static void find_files(struct dump_modules *modules)
{
	const struct dump_mapping *program = dump_program(modules->dump);

	for (size_t i = 1; i < BUF_COUNT(&modules->modules, struct dump_module); i++) {
		struct dump_module *module = module_at(modules, i);
		bool is_program = is_of_program(module, program);

		if (!module->address_count || module->is_allocator ||
		    module->mapping->path[0] == '[')
			continue;
		find_file(&modules->importer->binaries, module, is_program);
		*(is_program ? &modules->lacks_program : &modules->lacks_library) |=
			!module->id.size;
	}
}

bool dump_modules_find(struct dump_modules *modules, struct importer *importer,
		       const struct heap_dump *dump)
{
	*modules = (struct dump_modules){.importer = importer, .dump = dump};
	for (size_t i = 0; i <= BUF_COUNT(&dump->mappings, struct dump_mapping); i++) {
		struct dump_module module = {
			.mapping = i ? &BUF_ITEMS(&dump->mappings, struct dump_mapping)[i - 1]
				     : &no_mapping};

		module.is_allocator = is_allocator(module.mapping->path);
		if (!buf_push(&modules->modules, &module, sizeof module))
			return false;
	}
	TABLE_FOREACH (struct dump_location, location, &dump->locations) {
		struct dump_module *module = module_at(modules, location->mapping);

		if (!location->frame_count && module->address_count < CHECKED_ADDRESSES)
			module->addresses[module->address_count++] = location->address;
		buf_put(&modules->frames, &(struct wire_frame){0}, sizeof(struct wire_frame));
	}
	find_files(modules);
	return !modules->frames.failed;
}

void dump_modules_free(struct dump_modules *modules)
{
	buf_free(&modules->modules);
	buf_free(&modules->frames);
}

struct build_id dump_modules_program_id(const struct dump_modules *modules)
{
	const struct dump_mapping *program = dump_program(modules->dump);

	for (size_t i = 1; i < BUF_COUNT(&modules->modules, struct dump_module); i++)
		if (is_of_program(module_at(modules, i), program) && module_at(modules, i)->id.size)
			return module_at(modules, i)->id;
	return program ? program->build_id : (struct build_id){0};
}

/* No file has this id, so no file's symbols are ever applied to the module's addresses. */
static uint64_t send_made_up(struct importer *importer, const char *path, uint64_t build)
{
	struct build_id id = elf_id_of_hash(
		digest_join(hash128(path, strlen(path)), (struct hash128){build, 0}));

	return sending_module(importer, (struct wire_module){.build_id = build_id_bytes(&id),
							     .path = slice_of_text(path)});
}

/* The number depends only on the names, so equal stacks get one context id on every host. */
static struct wire_frame send_names(struct dump_modules *modules, const char *path,
				    const struct dump_location *location)
{
	const struct frame *frames =
		BUF_ITEMS(&modules->dump->frames, struct frame) + location->first_frame;
	struct wire_names names = {
		.module = send_made_up(modules->importer, path[0] ? path : "[named]", 0),
		.symbols = {.quality = QUALITY_DEBUG_INFO, .count = location->frame_count}};
	struct buf *out = &modules->importer->channel.output;
	size_t start = out->size;
	uint64_t hash;

	memcpy(names.symbols.frames, frames, location->frame_count * sizeof *frames);
	code_symbols(&(struct coder){.out = out}, &names.symbols);
	hash = out->failed ? 0 : hash64(out->data + start, out->size - start, 0);
	out->size = start;
	names.number = LOCATION_IS_NAMED | hash % LOCATION_IS_NAMED;
	wire_put_names(out, &names);
	return (struct wire_frame){names.module, names.number};
}

static struct wire_frame send_location(struct dump_modules *modules,
				       const struct dump_location *location)
{
	const struct dump_module *module = module_at(modules, location->mapping);
	const struct dump_mapping *mapping = module->mapping;
	struct importer *importer = modules->importer;

	if (location->frame_count)
		return send_names(modules, mapping->path, location);
	if (module->id.size)
		return (struct wire_frame){
			sending_module(importer,
				       (struct wire_module){.build_id = build_id_bytes(&module->id),
							    .path = slice_of_text(mapping->path)}),
			location->address - module->bias};
	/*
	 * Without its file, a module is known by its path and size, and has offsets in that file.
	 */
	return (struct wire_frame){
		send_made_up(importer, mapping->path[0] ? mapping->path : "[unknown]",
			     hash64(mapping->build_id.bytes, mapping->build_id.size,
				    mapping->end - mapping->start)),
		(location->address - mapping->start + mapping->offset) % LOCATION_IS_NAMED};
}

static const struct dump_location *location_at(const struct heap_dump *dump, uint32_t index)
{
	return table_at(&dump->locations, index);
}

void dump_modules_translate(struct dump_modules *modules, const struct dump_stack *stack,
			    struct wire_stack *out)
{
	const struct heap_dump *dump = modules->dump;
	struct wire_frame *known = BUF_ITEMS(&modules->frames, struct wire_frame);

	out->cut = stack->cut;
	out->depth = 0;
	for (size_t i = 0; i < stack->depth; i++) {
		uint32_t index = BUF_ITEMS(&dump->stack_locations, uint32_t)[stack->first + i];
		const struct dump_location *location = location_at(dump, index);

		if (!out->depth && i + 1 < stack->depth &&
		    module_at(modules, location->mapping)->is_allocator)
			continue;
		if (!known[index].module && modules->importer->modules.count < WIRE_MAX_MODULES)
			known[index] = send_location(modules, location);
		out->frames[out->depth++] = known[index];
	}
	if (!out->depth)
		out->frames[out->depth++] = (struct wire_frame){0};
}

/* Turns a dump's locations into the modules and addresses that the daemon stores. */
#pragma once

#include "proto/formats/heap_dump.h"
#include "proto/import/importer.h"

struct dump_modules {
	struct importer *importer;
	const struct heap_dump *dump;
	struct buf modules; /* one for each mapping, after one for the locations that have none */
	struct buf frames;  /* struct wire_frame: each location's, once it has been sent */
	bool lacks_program, lacks_library; /* a file whose addresses need names was not found */
};

/* Looks for the files of the mappings. False without memory. The caller frees it in any case. */
bool dump_modules_find(struct dump_modules *modules, struct importer *importer,
		       const struct heap_dump *dump);
void dump_modules_free(struct dump_modules *modules);

/* The program's mapping, or NULL; and its build id, which may be empty. */
const struct dump_mapping *dump_program(const struct heap_dump *dump);
struct build_id dump_modules_program_id(const struct dump_modules *modules);

/* Defines what the stack needs, and fills in its frames without those of the allocator. */
void dump_modules_translate(struct dump_modules *modules, const struct dump_stack *stack,
			    struct wire_stack *out);

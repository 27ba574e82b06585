/* The ELF files that stacks run through. A module keeps its number after it is unloaded. */
#pragma once

#include "client/lib/module_file.h"

#define MODULE_NUMBER_BITS 13

_Static_assert(WIRE_MAX_MODULES < 1U << MODULE_NUMBER_BITS, "numbers fit their bits");

struct module {
	struct loaded_module loaded;
	uint64_t stamp; /* of its file, if it has no build id */

	bool identified; /* identity.c */
	struct build_id id;
	bool announced; /* in the shared table, or on the reporter's stream */
	bool is_plugin; /* loaded after the start, so its file is the most likely to vanish */
	bool has_sent_file;
	uint32_t defined_on; /* the last link that has had its MODULE */
	struct own_fd file;  /* held by the reporter's thread */

	char path[];
};

struct module_listener {
	void (*added)(unsigned number); /* called with a lock held */
	void (*unloaded)(unsigned number);
};

void modules_init(const struct module_listener *given);

/* Registers all that is loaded, so that the files are open before anyone can replace them. */
void modules_add_loaded(void);

/* The number of the module that holds `pc`, from 1; 0 for none. */
unsigned modules_number_at(uintptr_t pc);

/* Takes any number. */
bool modules_is_loaded(unsigned number);

/* Valid while the module is loaded. */
uintptr_t modules_bias(unsigned number);

/* The loader has freed this link map, so its addresses may come to mean something else. */
void modules_unloaded(const void *link_map);

unsigned modules_count(void);
struct module *modules_get(unsigned number);

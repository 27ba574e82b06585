/* The ELF files that stacks run through. A module keeps its number after it is unloaded. */
#pragma once

#include "client/lib/module_file.h"

#define MODULE_NUMBER_BITS 13

_Static_assert(WIRE_MAX_MODULES < 1U << MODULE_NUMBER_BITS, "numbers fit their bits");

void modules_init(void);

/* Registers all that is loaded, so that the files are open before anyone can replace them. */
void modules_add_loaded(void);

/* The number of the module that holds `pc`, from 1; 0 for none. */
unsigned modules_number_at(uintptr_t pc);

/* Valid while the module is loaded. */
uintptr_t modules_bias(unsigned number);

/* The loader has freed this link map, so its addresses may come to mean something else. */
void modules_unloaded(const void *link_map);

/*
 * The rest is for whoever reports. Opens the files of the modules registered since the last call.
 */
void modules_open_new(int descriptor_floor);
void modules_close_files(void);

/* Defines the module on the stream, once. */
bool modules_announce(struct stream *stream, unsigned number);

/* The main program's path and id. They point at memory that lasts. */
void modules_describe_program(struct wire_hello *hello, int descriptor_floor);

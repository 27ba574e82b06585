/* The files behind the modules, which the daemon needs for symbols. One thread at a time. */
#pragma once

#include "client/runtime/core/modules.h"

/* Opens the files of these modules now, before anyone can replace them. */
void module_files_open(unsigned first, unsigned last, int descriptor_floor);
void module_files_close(void);

/* Defines the module on the stream, once. */
bool module_files_announce(struct stream *stream, unsigned number);

/* Imports memprofd's own files: those of `run -o` and `backup`, and the runtime's spool files. */
#pragma once

#include "proto/import/importer.h"

own_file_taker import_own_file;

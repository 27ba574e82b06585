/* The functions and source places that a build has code for, as clang's profiles name them. */
#pragma once

#include "proto/base/problem.h"
#include "proto/formats/heap_records.h"
#include "proto/import/binaries.h"

struct build_places {
	struct table places, functions, guids;
};

/* Reads the debug information of every binary. The caller frees in any case. */
bool build_places_read(struct build_places *build, const struct binaries *binaries,
		       struct problem *problem);
void build_places_free(struct build_places *build);

bool build_places_has(const struct build_places *build, struct source_place place);

/* A function's name in the source, or NULL if the build lacks it. */
const char *build_places_function(const struct build_places *build, uint64_t guid);

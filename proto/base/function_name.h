/* The parts of a demangled name, such as "void std::vector<int>::emplace_back<int>(int&&)". */
#pragma once

#include "proto/base/buf.h"

/* Skips the return type, which the names of template instances start with. */
const char *function_name_start(const char *name);

/*
 * The name's length without the suffix that compilers give a function's copies, such as ".isra.0".
 */
size_t function_name_size(const char *name);

/* Appends "std::vector<>::emplace_back<>()", for people. */
void function_name_put_brief(struct buf *out, const char *name);

/* Appends "std::vector::emplace_back", for globs. */
void function_name_put_plain(struct buf *out, const char *name);

/*
 * Appends the last `parts` parts of such a plain name: "vector::emplace_back" for 2. A lambda or a
 * closure counts as part of the function that it is in.
 */
void function_name_put_short(struct buf *out, const char *plain, size_t parts);

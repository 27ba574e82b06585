/* Turns the linkage names of C++ and Rust into names for people. */
#pragma once

#include "proto/base/buf.h"

/*
 * Appends at most `limit` bytes; or nothing, and returns false, if the name is not mangled. A C++
 * name that would be longer comes without its template arguments and parameters.
 */
bool demangle(struct buf *out, const char *name, size_t limit);

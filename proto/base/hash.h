/* xxHash, compiled in, so that the runtime and the client library need no shared library for it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct hash128 {
	uint64_t low, high;
};

/* XXH3. Context ids and content ids are stored, so the function must never change. */
uint64_t hash64(const void *bytes, size_t size, uint64_t seed);
struct hash128 hash128(const void *bytes, size_t size);

/* The same of all that `read` gives until it returns 0, in little memory. False after an error. */
bool hash128_in_pieces(ssize_t (*read)(void *argument, uint64_t offset, void *out, size_t size),
		       void *argument, struct hash128 *hash);

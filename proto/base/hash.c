#include "proto/base/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "proto/base/memory.h"

#define PIECE_BYTES ((size_t)64 << 10)

uint64_t hash64(const void *bytes, size_t size, uint64_t seed)
{
	return XXH3_64bits_withSeed(bytes, size, seed);
}

struct hash128 hash128(const void *bytes, size_t size)
{
	XXH128_hash_t hash = XXH3_128bits(bytes, size);

	return (struct hash128){hash.low64, hash.high64};
}

bool hash128_in_pieces(ssize_t (*read)(void *argument, uint64_t offset, void *out, size_t size),
		       void *argument, struct hash128 *hash)
{
	void *piece = memory_resize(NULL, 0, PIECE_BYTES);
	XXH128_hash_t digest;
	XXH3_state_t state;
	ssize_t size = -1;

	XXH3_INITSTATE(&state);
	XXH3_128bits_reset(&state);
	for (uint64_t offset = 0; piece && (size = read(argument, offset, piece, PIECE_BYTES)) > 0;
	     offset += (size_t)size)
		XXH3_128bits_update(&state, piece, (size_t)size);
	memory_free(piece, PIECE_BYTES);
	digest = XXH3_128bits_digest(&state);
	*hash = (struct hash128){digest.low64, digest.high64};
	return size == 0;
}

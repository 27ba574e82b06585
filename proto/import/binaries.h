/* The ELF files that an import may need, and ways to find the one that a profile refers to. */
#pragma once

#include <sys/stat.h>

#include "proto/formats/raw.h"

struct binary {
	char *path;
	struct build_id id; /* a linked debug file has the id of the file that links to it */
	bool has_build_id;
	Elf64_Phdr code;
	dev_t device;
	ino_t inode;
};

/* Starts zeroed. */
struct binaries {
	struct buf all; /* struct binary */
	/* If set, only files that `user` owns, or that anyone may read, are opened. */
	bool on_behalf;
	uid_t user;
};

/*
 * Adds a file, and the debug file that it links to. The result is valid until the next file is
 * added. Returns NULL and sets errno on failure: to ENOEXEC if the file is not 64-bit ELF with
 * code.
 */
const struct binary *binaries_add(struct binaries *binaries, const char *path);

/* Adds this system's C and C++ libraries, which nearly every stack passes through. */
void binaries_add_system(struct binaries *binaries);

void binaries_free(struct binaries *binaries);

/* Returns a descriptor, or -1. */
int binaries_open(const struct binaries *binaries, const char *path);

/* The next file of a build after `previous`, which may be NULL. */
const struct binary *binaries_of_build(const struct binaries *binaries, const struct build_id *id,
				       const struct binary *previous);

/*
 * The file that has the same base name as `path`. NULL if there is none, or if several builds do.
 */
const struct binary *binaries_named(const struct binaries *binaries, const char *path);

bool binaries_include(const struct binaries *binaries, const struct stat *file);

/*
 * Finds the file for a segment that has no build id. Its code must have the segment's place and
 * size, and call instructions where the dump's stacks have return addresses. NULL if no build fits,
 * or if several do.
 */
const struct binary *binaries_fitting(const struct binaries *binaries, const struct raw_file *file,
				      const struct raw_dump *dump,
				      const struct raw_segment *segment);

/* Whether, less the bias, nearly all the addresses are the last bytes of calls in the file. */
bool binary_has_calls(const struct binaries *binaries, const struct binary *binary, uint64_t bias,
		      const uint64_t *addresses, size_t count);

/* What to subtract from the segment's PCs to get addresses in that file. */
uint64_t binary_bias(const struct binary *binary, const struct raw_dump *dump,
		     const struct raw_segment *segment);

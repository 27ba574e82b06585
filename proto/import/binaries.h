/* The ELF files that an import may need, and which of them a profile means. */
#pragma once

#include <sys/stat.h>

#include "proto/formats/raw.h"

struct binary {
	char *path;
	struct build_id id; /* for a debug file that another links to, that one's */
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
 * Adds a file, with the debug file that it links to. Returns it, valid until the next is added, or
 * NULL with errno set: to ENOEXEC if it is not 64-bit ELF with code.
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

/* The file with the last component of this path as its name, if they are all of one build. */
const struct binary *binaries_named(const struct binaries *binaries, const char *path);

bool binaries_include(const struct binaries *binaries, const struct stat *file);

/*
 * For a segment without a build id: the one build that has code of its place and size, with calls
 * where the dump's stacks have them. NULL if there is none, or several.
 */
const struct binary *binaries_fitting(const struct binaries *binaries, const struct raw_file *file,
				      const struct raw_dump *dump,
				      const struct raw_segment *segment);

/* What to subtract from the segment's PCs to get addresses in that file. */
uint64_t binary_bias(const struct binary *binary, const struct raw_dump *dump,
		     const struct raw_segment *segment);

/* What a program's file says about whether and how it can be profiled. */
#pragma once

#include <limits.h>

#include "proto/base/problem.h"
#include "proto/formats/elf.h"

enum binary_obstacle {
	OBSTACLE_NONE,
	OBSTACLE_FOREIGN, /* for another architecture */
	OBSTACLE_STATIC,
	OBSTACLE_PRIVILEGED, /* the loader ignores LD_PRELOAD */
	OBSTACLE_SANITIZER,
	OBSTACLE_LLVM_RUNTIME,
	OBSTACLE_OWN_MALLOC,
	/* With the rest, malloc is still seen. */
	OBSTACLE_SIDE_ALLOCATOR,    /* built in beside malloc */
	OBSTACLE_LIBRARY_ALLOCATOR, /* the same, in one of its libraries */
	OBSTACLE_NAMESPACES,	    /* it calls dlmopen */
};

struct binary {
	char path[PATH_MAX]; /* of the ELF file: for a script, its interpreter */
	bool is_script;
	struct slice file;
	enum binary_obstacle obstacle;
	char library[NAME_MAX + 1]; /* the one with OBSTACLE_LIBRARY_ALLOCATOR */
	const char *allocator;	    /* the shared library with its malloc; NULL for libc */
	bool is_instrumented, links_runtime, links_libc_counting;
	bool allocator_comes_first; /* ahead of the runtime that it links */
};

/* Finds the command as execvp would, and reads it. On success, call binary_close. */
bool binary_open(struct binary *binary, const char *command, struct problem *problem);
void binary_close(struct binary *binary);

/* Puts the obstacle into words, with a way around it. */
void binary_describe_obstacle(const struct binary *binary, struct problem *problem);

/* Counts the functions that use the stack, and those of them that keep a frame pointer. */
void binary_count_frames(const struct binary *binary, int64_t *functions, int64_t *framed);

/* What the kernel says of a process: its resident memory in parts, its parent and its title. */
#pragma once

#include "proto/base/coder.h"
#include "proto/model/mib.h"

/*
 * X(name), in the order of both protocols, so new ones go last. RSS is the sum of the anonymous,
 * file and shared bytes. PSS divides each page among the processes that map it.
 */
#define RESIDENCY_FIELDS(X)    \
	X(resident_bytes)      \
	X(peak_resident_bytes) \
	X(anonymous_bytes)     \
	X(file_bytes)          \
	X(shared_bytes)        \
	X(swap_bytes)          \
	X(pss_anonymous_bytes) \
	X(pss_file_bytes)      \
	X(pss_shared_bytes)    \
	X(pss_swap_bytes)      \
	X(parent_pid)

#define RESIDENCY_FIELD_COUNT 11
#define RESIDENCY_TITLE_SIZE 64

/* A figure that was not measured is UNKNOWN. */
struct residency {
	union {
		struct {
#define X(name) int64_t name;
			RESIDENCY_FIELDS(X)
#undef X
		};
		int64_t field[RESIDENCY_FIELD_COUNT];
	};
	char title[RESIDENCY_TITLE_SIZE]; /* printable ASCII; empty if unknown */
};

/* Knows nothing but RSS, which may be UNKNOWN too. */
struct residency residency_of(int64_t resident_bytes);

/* From the text of /proc/PID/status. The title is the process's name. */
struct residency residency_from_status(const char *text);

/* Sets the four parts of PSS from the text of /proc/PID/smaps_rollup. */
void residency_add_rollup(struct residency *residency, const char *text);

/*
 * Takes the title from the first argument, if the process has rewritten that as "NAME: what it
 * does". Arguments may hold secrets, so only up to three plain words after the name are kept.
 */
void residency_add_title(struct residency *residency, const char *first_argument);

/* Copies as much of a text as fits, with '?' for each byte that is not printable ASCII. */
void residency_set_title(struct residency *residency, struct slice text);

/* UNKNOWN unless all its parts are known. */
int64_t residency_pss_bytes(const struct residency *residency);

/* Writes or reads it, for both protocols. A reader skips the figures that it does not know. */
void code_residency(struct coder *coder, struct residency *residency);

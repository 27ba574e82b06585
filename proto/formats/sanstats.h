/* The file that a program built with -fsanitize-stats writes. It has no magic and no build ids. */
#pragma once

#include "proto/base/buf.h"
#include "proto/base/cursor.h"
#include "proto/base/problem.h"
#include "proto/model/record.h"

struct sanstats_entry {
	const char *module; /* its path, within the file */
	uint64_t address;   /* of a byte in the call that counted the check */
	struct checks checks;
};

/* Whether the bytes start as such a file does. */
bool sanstats_is_in(struct slice bytes);

/* Appends a struct sanstats_entry for each record. Returns as raw_read does. */
int sanstats_read(struct buf *entries, struct slice bytes, struct problem *problem);

const char *sanstats_kind_name(int64_t kind);

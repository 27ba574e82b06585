/* The runtime's options, copied from the environment before the program can overwrite it. */
#pragma once

#include "client/runtime/arch/attributes.h"
#include "client/runtime/core/orders.h"
#include "proto/transport/places.h"
#include "proto/wire/wire.h"

struct settings {
	bool counts_accesses, wants_stats, keeps_stats;
	bool leaves_children; /* forked children are not profiled */
	bool has_thread;      /* access counts and idle time are read from inside, and streamed */
	unsigned table_flags; /* which statistics a new shared table knows */
	int64_t interval_ms;
	int64_t seed;		 /* or UNKNOWN */
	struct wire_hello hello; /* names and schema */
	struct places places;
	char spool_dir[PATH_MAX]; /* "" for none */
};

extern struct settings settings HIDDEN;

/* `counts` says that the program counts accesses. False, after a message, if a value is wrong. */
bool settings_read(bool counts, bool has_histograms);

/* The same from the orders of `memprofctl attach`. With `keeps_rest`, what they lack stays as it
 * is. */
bool settings_take(const struct orders *orders, bool keeps_rest);

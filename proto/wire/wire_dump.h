/* The two messages that only imports of other profilers' dumps use. */
#pragma once

#include "proto/model/frame.h"
#include "proto/wire/wire.h"

/* The frames of a location that has names in place of an address. */
struct wire_names {
	uint64_t module;
	uint64_t number; /* stands for the address, and has LOCATION_IS_NAMED */
	struct symbols symbols;
};

/* Ends a dump, which is all that the batches since the greeting have said. */
struct wire_dump {
	int64_t number, time_ms;
	struct slice digest;
	uint64_t layout; /* a hash of the addresses that tell its process from others */
	int64_t pid;	 /* or UNKNOWN */
	int64_t rank;	 /* never falls from one dump of a process to the next; 0 if not known */
	const char *program;
};

void wire_put_names(struct buf *out, struct wire_names *names);
void wire_put_dump(struct buf *out, struct wire_dump *dump);

/* Texts point into the payload. Each returns NULL, or what is wrong. */
const char *wire_get_names(struct slice payload, struct wire_names *names);
const char *wire_get_dump(struct slice payload, struct wire_dump *dump);

/* Contexts with their locations and symbols, which a host sends once before batches use them. */
#pragma once

#include "proto/model/frame.h"
#include "proto/model/limits.h"

#define DEFINITIONS_MAX_ITEMS 1000000

struct defined_location {
	size_t module; /* its index among the modules so far */
	uint64_t address;
	struct symbols symbols;
	uint64_t function_start; /* of a function without a name; or 0 */
};

struct defined_context {
	uint64_t id;
	int64_t uid;
	bool cut;
	size_t depth;
	size_t locations[WIRE_MAX_DEPTH]; /* indexes plus 1; 0 is in no module */
};

void definitions_put_module(struct buf *out, struct module_info *module);
void definitions_put_location(struct buf *out, struct defined_location *location);
void definitions_put_context(struct buf *out, struct defined_context *context);

struct definitions_visitor {
	void (*module)(void *argument, const struct module_info *module);
	void (*location)(void *argument, const struct defined_location *location);
	void (*context)(void *argument, const struct defined_context *context);
};

/* Visits in order, up to the first fault; a NULL visitor only checks. True if all is valid. */
bool definitions_read(struct slice bytes, const struct definitions_visitor *visitor,
		      void *argument);

/* A set of address ranges that do not overlap, in a treap. The caller locks it. */
#pragma once

#include "client/runtime/arch/attributes.h"

struct address_range {
	uintptr_t start, end;
	uint64_t serial;	 /* when it was mapped */
	struct mapping *mapping; /* NULL while it is only reserved */
	struct address_range *below, *above;
};

struct ranges {
	struct address_range *root;
	size_t count;
};

/* The first range that ends after the address, or NULL. */
struct address_range *ranges_from(const struct ranges *ranges, uintptr_t address);

/* Adds a copy, which must overlap no other range. NULL if there is no room. */
struct address_range *ranges_add(struct ranges *ranges, struct address_range range);

/* Ends the range at an address within it, and returns its upper part. NULL if there is no room. */
struct address_range *ranges_cut(struct ranges *ranges, struct address_range *range,
				 uintptr_t address);

void ranges_remove(struct ranges *ranges, struct address_range *range);

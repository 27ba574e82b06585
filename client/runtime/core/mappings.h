/*
 * The anonymous mappings that the program has made. A part counts from the call that makes it
 * writable to the one that unmaps it or takes that right away. Callers have entered the runtime,
 * and hold no lock of ours during the system call itself.
 */
#pragma once

#include "client/runtime/core/contexts.h"

enum pages_state {
	PAGES_UNTRACKED, /* a file's, or not mapped */
	PAGES_RESERVED,
	PAGES_WRITABLE,
};

/* Whole pages. */
struct span {
	uintptr_t start, end;
};

void mappings_init(void);

/*
 * Read it before a call that unmaps. Another thread may map the same addresses before that call is
 * recorded, and this tells its mapping from the old one.
 */
uint64_t mappings_serial(void);

enum pages_state mappings_state_at(uintptr_t address);

/* Each records a call that has succeeded. */
void mappings_note_mapped(struct span span, enum pages_state state, struct call_site site);
void mappings_note_unmapped(struct span span, uint64_t serial);
void mappings_note_protected(struct span span, bool is_writable, struct call_site site);

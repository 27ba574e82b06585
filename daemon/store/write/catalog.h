/*
 * The series, modules, stacks and processes that connections and uncommitted rows refer to. Each
 * item exists once, and the event loop counts its references. An item's identity never changes, so
 * the writer can read it without a lock. A function that returns an item gives the caller a
 * reference, or returns NULL without memory.
 */
#pragma once

#include "daemon/store/write/users.h"
#include "proto/base/hash.h"
#include "proto/formats/elf.h"
#include "proto/model/process.h"
#include "proto/wire/wire.h"

struct catalog {
	struct table items;
	struct users users; /* each item counts towards its user's memory */
};

enum item_kind {
	ITEM_SERIES,
	ITEM_MODULE,
	ITEM_STACK,
	ITEM_PROCESS,
};

struct item {
	struct hash128 key;
	enum item_kind kind;
	uint32_t bytes;
	struct user *user;
	size_t references;
	/* The writer's own: the item's row, valid in one generation of its connection. */
	int64_t row;
	uint64_t generation;
};

struct series_item {
	struct item item;
	struct series info;	       /* owns its texts */
	bool is_admitted, is_unstored; /* the loop's own, for max-series */
};

struct module {
	struct item item;
	int64_t uid;
	struct build_id build_id;
	char *path;
	int64_t code_address; /* or UNKNOWN */
};

struct stack_frame {
	struct module *module; /* or NULL */
	uint64_t address;
};

/* If there was no memory for its frames, a stack keeps its id and has a depth of 0. */
struct stack {
	struct item item;
	uint64_t context_id;
	int64_t uid;
	bool cut;
	bool in_overflow; /* the writer's own, valid with the row */
	size_t depth;
	struct stack_frame frames[];
};

#define BOOT_ID_SIZE 37

struct process_item {
	struct item item;
	struct series_item *series;
	/* With the pid, these tell the process from a later one. */
	char boot_id[BOOT_ID_SIZE];
	int64_t start_ticks;

	/* The loop's own. The writer gets a copy of `info`, which shares the program's name. */
	struct process info;
	int64_t committed_batch;
	int64_t seen_ms; /* when it was last known to be alive */
	size_t connections;
	size_t tables; /* shared ones that are being read; each is a connection too */
};

struct catalog catalog_new(void);

/* All references must be gone. */
void catalog_free(struct catalog *catalog);

static inline void catalog_hold(struct item *item)
{
	item->references++;
}

/* Takes any of the four kinds, or NULL. */
void catalog_release(struct catalog *catalog, void *item);

struct series_item *catalog_series(struct catalog *catalog, const struct series *name);
struct module *catalog_module(struct catalog *catalog, int64_t uid,
			      const struct wire_module *module);
struct stack *catalog_stack(struct catalog *catalog, int64_t uid, const struct stack_frame *frames,
			    size_t depth, bool cut);

/* For a user who is short of memory: a stack that is not known yet keeps only its id. */
struct stack *catalog_stack_without_frames(struct catalog *catalog, int64_t uid,
					   uint64_t context_id);

/* docs/protocol.md defines it, since ids must agree between hosts and releases. */
uint64_t catalog_context_id(const struct stack_frame *frames, size_t depth, bool cut);

/* Called once the series is stored, or will not be, so that it counts only once for max-series. */
void catalog_settle_series(struct series_item *series);

/* A new process is returned without a series. The caller fills it in. */
struct process_item *catalog_process(struct catalog *catalog,
				     const uint8_t token[WIRE_PROCESS_ID_SIZE]);

/* Counts a process that has been filled in towards its user's memory. */
bool catalog_own_process(struct catalog *catalog, struct process_item *process);

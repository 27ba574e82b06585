/* What the kernel tells a process of its own pages. */
#pragma once

#include "client/runtime/core/runtime.h"

/* vm.max_map_count, or 0 if it cannot be read. */
unsigned kernel_most_mappings(void);

bool kernel_has_swap(void);

/* Whether the process has pages that the kernel or a device uses directly, as with io_uring. */
bool kernel_has_pinned_pages(void);

/* One mapping's entry in smaps. */
struct kernel_mapping {
	uintptr_t start;
	bool is_referenced; /* touched since MADV_COLD */
	bool is_shared, is_locked;
};

/* Visits the mappings below `end` in order, until a visit returns false. False if it cannot. */
bool kernel_read_mappings(uintptr_t end, bool (*visit)(const struct kernel_mapping *mapping));

/* The questions of one report share a descriptor and a limit. It starts as zeros. */
struct kernel_pages {
	bool is_open, uses_mincore;
	int fd;
	size_t count;
};

/* At least this many bytes of the block lie in pages that were never touched. */
size_t kernel_untouched_bytes(struct kernel_pages *pages, const void *block, size_t size);
void kernel_close_pages(struct kernel_pages *pages);

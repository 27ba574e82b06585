/* A context's totals in the shared table. Each change is published before the call returns. */
#pragma once

#include "client/runtime/core/contexts.h"

/* Appends the context to the table, after any module that is not there yet. False without room. */
bool figures_add_context(struct context *context, const struct call_stack *stack);

/* What the block's free needs to know of its allocation. */
struct birth {
	struct cohort *cohort; /* NULL without memory: nothing has been counted */
	bool is_on_same_cpu;
};

struct birth figures_count_allocated(struct context *context, size_t size, uint32_t weight,
				     int64_t now_ms, uint16_t cpu);

/* `born_ms` is taken from the cohort. */
void figures_count_freed(struct context *context, const struct ended_block *block,
			 struct birth birth);

/* Counts a part of a live mapping as gone. */
void figures_count_shrunk(struct context *context, size_t size, int64_t now_ms);

/* Moves the table to a memfd from shared_new_file, while every context stands still. */
bool figures_move(int fd);

/* For --from-idle: access figures that are made up so that clang draws our conclusion. */
#pragma once

#include "daemon/query/engine/full_rows.h"

/* Fewer samples that all lie idle say too little about the other blocks of their context. */
#define FROM_IDLE_LEAST_SAMPLES 16

struct from_idle {
	struct sums *sums;
	struct evidence *evidence; /* one for each row of the sums */
	struct mib derived;
	int64_t undersampled; /* contexts that lacked only samples to be cold */
};

void from_idle_read(struct from_idle *idle, struct sums *sums);
void from_idle_free(struct from_idle *idle);

/* The row's MIB with derived figures, valid until the next call. NULL if it has no blocks of
 * --idle. */
const struct mib *from_idle_derive(struct from_idle *idle, const struct full_row *row);

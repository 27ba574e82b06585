/* From totals since a process began to what is new in them. */
#pragma once

#include "proto/model/record.h"

/*
 * Returns what `total` has beyond `stored`, which then catches up. An older total has nothing new.
 */
struct tally tally_take_new(struct tally *stored, const struct tally *total);

/* The same for the sums of a MIB. Its other fields are taken as they are. */
struct mib mib_take_new(struct mib *stored, const struct mib *total);

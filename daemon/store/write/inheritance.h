/*
 * Decides where inherited blocks are live. While the process that allocated them runs, that is
 * there. Afterwards each context has one heir: the running descendant that holds the most of it.
 * The host decides, so collectors and plain SQL find each block in `live` once.
 */
#pragma once

#include "daemon/store/write/changes.h"
#include "daemon/store/write/items.h"

/* Call it after the processes and their own live rows have been written. */
void inheritance_write(struct item_writer *items, const struct changes *changes);

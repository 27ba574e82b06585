#pragma once

#include "daemon/store/reader.h"

/* The allocator statistics of a process's last report. False if it has sent none. */
bool reader_stats(struct reader *reader, const struct stored_process *process, struct stats *stats);

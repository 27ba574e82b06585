/* Whether a process still exists, as far as this daemon can see. */
#pragma once

#include "daemon/store/write/catalog.h"

/* A small file of /proc, as text that is cut to fit. Gives "" and false if it cannot be read. */
bool liveness_read_file(const char *path, char *out, size_t size);

void liveness_boot_id(char out[BOOT_ID_SIZE]);

/* When the process with this pid started, in clock ticks since boot; or UNKNOWN. */
int64_t liveness_start_ticks(int64_t pid);

/* UNKNOWN if /proc does not say. */
int64_t liveness_resident_bytes(int64_t pid);

/* All but PSS. Reading the title can wait for the process, so this is not for the event loop. */
struct residency liveness_residency(int64_t pid);

bool liveness_is_gone(const struct process_item *process, const char *boot_id, int64_t now_ms);

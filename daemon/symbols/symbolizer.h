/* The thread that keeps module files and has stored addresses resolved. Any thread may call it. */
#pragma once

#include "daemon/symbols/files.h"

struct daemon;
struct symbolizer;

int symbolizer_start(const struct daemon *daemon, struct symbolizer **symbolizer,
		     struct problem *problem);

/* Ends lookups and releases whoever waits. What is pending stays so, for the next start. */
void symbolizer_interrupt(struct symbolizer *symbolizer);

/* Copies the files that have been offered first. */
void symbolizer_stop(struct symbolizer *symbolizer);

/* Takes over a descriptor that a user claims to be a file of this build. */
void symbolizer_offer(struct symbolizer *symbolizer, int64_t uid, const struct build_id *build_id,
		      const char *origin, int fd);

/* New locations have been committed. */
void symbolizer_wake(struct symbolizer *symbolizer);

/* Whether files or locations wait for it. */
bool symbolizer_is_busy(struct symbolizer *symbolizer);

/* Waits until it has nothing to do. Returns whether that came in time. */
bool symbolizer_settle(struct symbolizer *symbolizer, int64_t timeout_ms);

/*
 * Keeps a checked file, and has the module's stored addresses resolved again. `origin`, the file's
 * path at its sender or NULL, names a module that was imported without its file.
 */
int symbolizer_adopt(struct symbolizer *symbolizer, const struct file_name *name, const char *path,
		     const char *origin, struct problem *problem);

/*
 * The thread that stores module files and looks up addresses. Any thread may call these functions.
 */
#pragma once

#include "daemon/symbols/files.h"

struct daemon;
struct symbolizer;

int symbolizer_start(const struct daemon *daemon, struct symbolizer **symbolizer,
		     struct problem *problem);

/*
 * Ends the current lookup, and every symbolizer_settle. Pending locations wait for the next start.
 */
void symbolizer_interrupt(struct symbolizer *symbolizer);

/* Files that have been offered are copied before it stops. */
void symbolizer_stop(struct symbolizer *symbolizer);

/* Takes over a descriptor that a user claims to be a file of this build. */
void symbolizer_offer(struct symbolizer *symbolizer, int64_t uid, const struct build_id *build_id,
		      const char *origin, int fd);

/* Call this after new locations have been committed. */
void symbolizer_wake(struct symbolizer *symbolizer);

/* Whether any files or locations are waiting for the symbolizer. */
bool symbolizer_is_busy(struct symbolizer *symbolizer);

/* Waits until the symbolizer has nothing to do. False if the time runs out first. */
bool symbolizer_settle(struct symbolizer *symbolizer, int64_t timeout_ms);

/*
 * Keeps a file that has been checked, and has the module's addresses looked up again. `origin` is
 * the file's path at its sender, or NULL. It gives a name to a module that was imported without its
 * file.
 */
int symbolizer_adopt(struct symbolizer *symbolizer, const struct file_name *name, const char *path,
		     const char *origin, struct problem *problem);

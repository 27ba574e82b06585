/* The calls that end a process's image. */
#pragma once

#include <stdbool.h>

void lifecycle_resolve(void);
void lifecycle_watch_exit(void);

/* Enough for a runtime that starts late. Its destructor sees to a normal exit. */
void lifecycle_watch_quick_exit(void);

/* Gets the present figures to the daemon, and waits briefly for that. */
void lifecycle_report_now(void);

/* The program is about to make the system call `exit` or `exit_group` through `syscall`. */
void lifecycle_note_raw_exit(int status, bool ends_all_threads);

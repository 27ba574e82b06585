/* The calls that end a process's image, or that our thread would get in the way of. */
#pragma once

/* Looks up libc's functions ahead of time: dlsym is not safe in a signal handler or after vfork. */
void lifecycle_resolve(void);

void lifecycle_watch_exit(void);

#pragma once

/* Finds the functions that calls are passed on to. Until then they go straight to the kernel. */
void mmap_resolve(void);

/* Records the calls that came before the runtime's start, or during it. */
void mmap_catch_up(void);

/* The start is over, whether or not the program is profiled. */
void mmap_end_start(void);

#pragma once

/* Finds the functions that calls are passed on to. Until then they go straight to the kernel. */
void mmap_resolve(void);

#pragma once

/* Calls `visit` with the path of each library that the loader would start the program with. */
void libraries_each(const char *program, void (*visit)(void *argument, const char *path),
		    void *argument);

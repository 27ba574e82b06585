/* The files that paths on a command line stand for. */
#pragma once

#include "proto/import/binaries.h"

/*
 * Appends a char * for the path, or for each file below a directory, in the order of their names
 * and without hidden ones. Reports what it cannot read, and returns how often it did.
 */
int64_t file_list_add(struct buf *files, char *path);
/* Oldest first. Without memory, it leaves the order as it is. */
void file_list_sort_by_time(struct buf *files);

void file_list_free(struct buf *files);

/* Adds the files and directories of --binary, a list that ends with NULL. Reports a failure. */
bool file_list_add_binaries(struct binaries *binaries, char **paths);

#include "proto/transport/directory_tree.h"

#include <ftw.h>
#include <stdio.h>

#include "proto/base/base.h"

#define MAX_OPEN_DIRECTORIES 8

static int remove_entry(const char *path, const struct stat *status UNUSED, int type UNUSED,
			struct FTW *place UNUSED)
{
	remove(path);
	return 0;
}

void directory_tree_remove(const char *path)
{
	nftw(path, remove_entry, MAX_OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS);
}

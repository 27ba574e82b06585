#include "proto/transport/private_daemon.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/transport/directory_tree.h"

#define DIRECTORY_NAME "/memprofd-XXXXXX"

int private_directory_create(struct private_news *news)
{
	const char *parent = getenv("TMPDIR");
	int rc;

	/* A socket's path is short, and the profiled program may change its directory. */
	if (!parent || parent[0] != '/' ||
	    strlen(parent) + sizeof DIRECTORY_NAME >= sizeof news->directory - 1)
		parent = P_tmpdir;
	stpcpy(stpcpy(news->directory, parent), DIRECTORY_NAME);
	if (mkdtemp(news->directory))
		return 0;
	rc = -errno;
	news->directory[0] = '\0';
	problem_describe(&news->problem, "cannot make a directory in %s: %s", parent,
			 strerror(-rc));
	problem_hint(&news->problem, "set TMPDIR to a directory that you may write to");
	return rc;
}

void private_directory_remove(const struct private_news *news)
{
	if (news->directory[0])
		directory_tree_remove(news->directory);
}

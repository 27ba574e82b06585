/* The child's side of a download from debuginfod. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "daemon/symbols/child.h"
#include "proto/transport/debuginfod.h"

bool child_fetch(int argc, char **argv, struct buf *out)
{
	char *cached = NULL;
	rlim_t max_size;
	int rc;

	if (argc != FETCH_ARG_COUNT)
		return false;
	max_size = strtoull(argv[FETCH_ARG_MAX_SIZE], NULL, 10);
	/* libdebuginfod's own limit relies on the size that the server announces. */
	if (setrlimit(RLIMIT_FSIZE, &(struct rlimit){max_size, max_size}) < 0 ||
	    setenv("DEBUGINFOD_MAXSIZE", argv[FETCH_ARG_MAX_SIZE], true) < 0 ||
	    setenv("DEBUGINFOD_URLS", argv[FETCH_ARG_SERVERS], true) < 0 ||
	    setenv("DEBUGINFOD_CACHE_PATH", argv[FETCH_ARG_CACHE], true) < 0 ||
	    setenv("DEBUGINFOD_RETRY_LIMIT", "0", true) < 0)
		return false;
	unsetenv("DEBUGINFOD_PROGRESS");
	rc = debuginfod_download(argv[CHILD_ARG_BUILD_ID], NULL, &cached);
	if (rc == 0 && rename(cached, argv[FETCH_ARG_TARGET]) < 0)
		rc = -errno;
	free(cached);
	buf_put_byte(out, (uint8_t)-rc);
	return true;
}

/* The daemon that memprofctl starts for one file; see proto/transport/private_daemon.h. */
#pragma once

#include <sys/types.h>

#include "daemon/core/daemon.h"
#include "proto/transport/private_daemon.h"

struct private_daemon {
	struct daemon daemon;
	struct config config;
	struct private_news news;
	mode_t user_umask;
};

/* Returns the exit status. `user_umask` is the one that the process was started with. */
int private_main(int argc, char **argv, mode_t user_umask);

/* Tells memprofctl that it is ready, and runs the loop. False if the file is to be discarded. */
bool private_serve(struct private_daemon *self);

/* Its two jobs. Both describe a failure in the news. */
int private_record(struct private_daemon *self, const char *path);
int private_read(struct private_daemon *self, const char *path, const char *base_path);

/* Where the daemon keeps its sockets and its state, and so where clients look for it. */
#pragma once

#include <limits.h>
#include <sys/un.h>

#include "proto/base/base.h"

#define INGEST_SOCKET "ingest.sock"
#define CONTROL_SOCKET "control.sock"
#define RUNTIME_DIR_VARIABLE "MEMPROFD_RUNTIME_DIR"

/* The addresses that a client tries, in order. */
struct places {
	size_t count;
	struct sockaddr_un addresses[2];
};

/* The defaults for this user. False if the environment gives no home to put them in. */
bool places_state_dir(char out[PATH_MAX]);
bool places_runtime_dir(char out[PATH_MAX]);
bool places_config_file(char out[PATH_MAX]);

/* False if the path is too long for a socket's address. */
bool places_address(struct sockaddr_un *address, const char *directory, const char *name);

/*
 * `directory` if given, else MEMPROFD_RUNTIME_DIR, else the user's own daemon and then the
 * system's. False if the path is too long.
 */
bool places_find(struct places *places, const char *directory, const char *name);

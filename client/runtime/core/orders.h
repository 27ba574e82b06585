/* What `memprofctl attach` and the runtime say to each other, in the memory of the process. */
#pragma once

#include <limits.h>
#include <sys/un.h>

#include "proto/base/base.h"

/* A runtime that stays loaded can be of another release than memprofctl. */
#define ORDERS_VERSION 1
#define SWITCH_SYMBOL "__memprofd_switch"
#define OBEY_SYMBOL "__memprofd_obey"
#define THREAD_MARK 0x64666f72706d656d
#define ORDERS_VARIABLE_BYTES 20000

enum switch_state {
	SWITCH_OFF,
	SWITCH_ON,
	SWITCH_STOPPED, /* off, but it still has its tables, in which a thread may be at work */
};

/* memprofctl reads this without stopping the process. */
struct runtime_switch {
	uint32_t version;
	uint32_t state;
	uint32_t is_fixed; /* the runtime has a thread or a heap of its own, and stays on */
	/* While this is 0, a thread may pass all its calls on for good. memprofctl sets it. */
	uint32_t expects_start;
	/* From a thread's pointer: its own state, and a word that is THREAD_MARK if it has any. */
	int64_t thread_offset, thread_bytes, mark_offset;
};

enum order {
	ORDER_START,
	ORDER_STOP,
	/* Frees the tables. Like a start after a stop, it needs each thread to have left the
	 * runtime. */
	ORDER_RELEASE,
};

enum outcome {
	OUTCOME_NONE,
	OUTCOME_DONE,
	OUTCOME_LOADER_BUSY,
	OUTCOME_NEEDS_SOCKET, /* the daemon's socket is out of the process's reach */
	OUTCOME_WRONG_STATE,
	OUTCOME_FAILED,
};

struct orders {
	uint32_t order, outcome;
	uint32_t follows_children;
	int32_t channel[2]; /* -1, or a socket pair, with a descriptor for the socket waiting in it
			     */
	uint64_t socket_device, socket_inode;
	struct sockaddr_un socket;
	char program_name[NAME_MAX + 1];       /* the process may have overwritten its own */
	char variables[ORDERS_VARIABLE_BYTES]; /* NAME=VALUE texts, up to an empty one */
};

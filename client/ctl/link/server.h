/* The collector that --server names, asked in place of this machine's daemon. */
#pragma once

#include "client/ctl/commands/command.h"
#include "proto/transport/remote.h"

/* Ends with a NULL name. */
extern const struct command_option server_options[];

/* Reads those options, or their variables, for all later requests. Returns an exit status. */
int server_choose(const struct invocation *invocation);

bool server_is_chosen(void);

/* GET, from any thread. False if no whole reply came. The caller frees the reply either way. */
bool server_ask(const char *target, struct remote_reply *reply, struct problem *problem);

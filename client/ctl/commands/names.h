/* The options that name a profile being sent: --service and --label. */
#pragma once

#include "client/ctl/commands/command.h"
#include "proto/wire/wire.h"

/* Checks them, and points the greeting at them. Returns an exit status. */
int names_read(const struct invocation *invocation, const char *default_service,
	       struct wire_hello *hello);

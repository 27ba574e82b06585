/* Switches sampling on and off in a running process. On failure the process runs on as it did. */
#pragma once

#include "client/ctl/attach/target.h"
#include "client/runtime/core/orders.h"

/* `was_so` is set if there was nothing to do. The orders need their socket, names and variables. */
bool steering_attach(struct target *target, struct orders *orders, bool *was_so,
		     struct problem *problem);
bool steering_detach(struct target *target, bool *was_so, struct problem *problem);

/* Reasons not to touch a process. Each function returns false with the first that it finds. */
#pragma once

#include "client/ctl/attach/target.h"

/* Whether the runtime can work in this program at all. */
bool obstacles_allow_runtime(const struct target *target, struct problem *problem);

/* Whether a thread can be made to call a function. Needs the target's modules. */
bool obstacles_allow_calls(const struct target *target, struct problem *problem);

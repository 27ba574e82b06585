/* Asks the kernel which slots were touched since the last time. Only the reporter's thread does. */
#pragma once

#include "client/runtime/core/runtime.h"

void scan_init(void);

/* Ends early once `is_awaited` says that one of the program's threads waits for this one. */
void scan_slots(bool (*is_awaited)(void));

/* Whether the last scan could not tell, so that what the slots say is out of date. */
bool scan_is_blind(void);

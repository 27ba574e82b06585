/* Calls by which a forked child shows that it will stay, though it may never allocate. */
#pragma once

void settling_resolve(void);

/* Has the child claim the blocks that it inherited, and hand its table to the daemon. */
void settling_report(void);

#pragma once

/*
 * Finds the C++ operators that ours stand in for, once. It asks the loader, so call it at start-up.
 */
void operators_resolve(void);

/* A shared library with access counts. */
#include "scenario.h"

int touch_in_library(int times)
{
	volatile char *block = used(malloc(1000));

	for (int i = 0; i < times; i++)
		block[500] = 1;
	return times;
}

#include "daemon/store/db/pack_digits.h"

uint16_t four_digits[10000];

static __attribute__((constructor)) void fill_four_digits(void)
{
	for (unsigned i = 0; i < COUNT_OF(four_digits); i++)
		four_digits[i] = (uint16_t)(i + i / 10 * 6 + i / 100 * 96 + i / 1000 * 1536);
}

/* Known accesses to each word of a block. */
#include "scenario.h"

static SITE char *touch_words(void)
{
	char *block = used(malloc(36));

	for (size_t i = 0; i < opaque(3); i++)
		((volatile char *)block)[0] = 1;
	for (size_t i = 0; i < opaque(300); i++)
		((volatile char *)block)[17] = 1;
	return used(memset(block + 24, 0, opaque(12))) - 24;
}

static SITE void touch_long_block(void)
{
	volatile char *block = used(malloc(10000));

	block[4095] = block[9999] = 1;
	free((void *)block);
}

int main(void)
{
	for (size_t i = opaque(4); i; i--) {
		char *block = touch_words();

		if (opaque(i) > 1)
			free(block);
	}
	touch_long_block();
}

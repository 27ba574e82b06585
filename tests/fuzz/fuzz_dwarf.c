#include "proto/formats/debug_info.h"

#define MAX_LOOKUPS 64

struct addresses {
	uint64_t all[MAX_LOOKUPS];
	size_t count;
};

static void find_no_part(void *argument UNUSED, const struct debug_part *wanted UNUSED)
{
}

static void note_address(void *argument, uint64_t address)
{
	struct addresses *addresses = argument;

	if (addresses->count < MAX_LOOKUPS)
		addresses->all[addresses->count++] = address;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct frame frames[MAX_INLINE_DEPTH];
	struct addresses addresses = {0};
	struct debug_info info;

	if (debug_info_open(&info, (struct slice){data, size}, find_no_part, NULL))
		debug_info_each_address(&info, note_address, &addresses);
	for (size_t i = 0; i < addresses.count; i++)
		debug_info_frames(&info, addresses.all[i], frames);
	debug_info_close(&info);
	return 0;
}

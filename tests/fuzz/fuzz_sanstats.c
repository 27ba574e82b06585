#include <stdlib.h>

#include "proto/formats/sanstats.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct buf entries = {0};
	struct problem problem;
	int rc = sanstats_read(&entries, (struct slice){data, size}, &problem);

	for (size_t i = 0; rc == 0 && i < BUF_COUNT(&entries, struct sanstats_entry); i++) {
		const struct sanstats_entry *entry = &BUF_ITEMS(&entries, struct sanstats_entry)[i];

		if (strlen(entry->module) >= size || entry->checks.count < 0 ||
		    entry->checks.kind >= CHECK_KIND_COUNT)
			abort();
	}
	buf_free(&entries);
	return 0;
}

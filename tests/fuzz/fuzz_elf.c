#include <stdlib.h>

#include "proto/formats/elf.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct slice file = {data, size};
	Elf64_Phdr code;
	uint32_t crc;
	const char *link = elf_debug_link(file, &crc);

	elf_code_segment(file, &code);
	if (!elf_module_id(file).size || (link && strlen(link) >= size))
		abort();
	return 0;
}

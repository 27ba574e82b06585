/* The reading functions that only LLVM's formats need. They follow the rules of reader.h. */
#pragma once

#include "daemon/store/reader.h"

struct module_facts {
	int64_t code_address; /* of its executable segment; or UNKNOWN */
	bool is_system;	      /* its frames come from the system's debug files */
};

struct module_facts reader_module_facts(struct reader *reader, const struct stored_module *module);

typedef void checks_visitor(void *argument, int64_t context, const struct checks *checks);

/* Sanitizer statistics within the range. */
void reader_checks(struct reader *reader, const struct stored_series *series,
		   const struct range *range, checks_visitor *visit, void *argument);

#pragma once

#include "proto/base/cursor.h"

/* Whether the only control characters in the bytes are tabs and line ends. */
static inline bool text_is_plain(struct slice bytes)
{
	for (size_t i = 0; i < bytes.size; i++)
		if (bytes.data[i] < ' ' && (!bytes.data[i] || !strchr("\t\r\n", bytes.data[i])))
			return false;
	return true;
}

/*
 * The header of an SQLite file that memprofd has written: see https://sqlite.org/fileformat.html.
 */
#pragma once

#include <endian.h>

#include "proto/base/cursor.h"

#define DATABASE_APPLICATION_ID 0x4d505246 /* "MPRF" */
#define DATABASE_SIGNATURE "SQLite format 3"
#define DATABASE_HEADER_SIZE 100
#define DATABASE_VERSION_AT 60
#define DATABASE_APPLICATION_AT 68

static inline uint32_t database_number_at(struct slice content, size_t offset)
{
	uint32_t number;

	memcpy(&number, content.data + offset, sizeof number);
	return be32toh(number);
}

static inline bool database_is_in(struct slice content)
{
	return content.size >= DATABASE_HEADER_SIZE &&
	       memcmp(content.data, DATABASE_SIGNATURE, sizeof DATABASE_SIGNATURE) == 0 &&
	       database_number_at(content, DATABASE_APPLICATION_AT) == DATABASE_APPLICATION_ID;
}

/* How many migrations it has had. */
static inline int64_t database_version(struct slice content)
{
	return database_number_at(content, DATABASE_VERSION_AT);
}

/* Modules, and what their symbols say about an address. */
#pragma once

#include "proto/model/fields.h"

#define FRAME_MAX_TEXT (64 * KIBIBYTE)
#define MAX_INLINE_DEPTH 64

/* Another profiler's frames can have names and no address. A number with this bit stands for it. */
#define LOCATION_IS_NAMED ((uint64_t)1 << 62)

static inline bool location_is_named(uint64_t address)
{
	return address / LOCATION_IS_NAMED == 1;
}

/* An ELF file, as one user's senders describe it. */
struct module_info {
	int64_t uid;
	int64_t code_address; /* of its executable segment; or UNKNOWN */
	const char *build_id, *name, *path;
	bool is_system; /* its frames come from the system's debug files */
};

/* In the order of the fleet protocol. What the symbols do not say is NULL or UNKNOWN. */
#define FRAME_FIELDS(X)                                \
	X(function, OPTIONAL_TEXT, FRAME_MAX_TEXT)     \
	X(linkage_name, OPTIONAL_TEXT, FRAME_MAX_TEXT) \
	X(file, OPTIONAL_TEXT, FRAME_MAX_TEXT)         \
	X(line, OPTIONAL, INT64_MAX)                   \
	X(column, OPTIONAL, INT64_MAX)                 \
	X(declaration_line, OPTIONAL, INT64_MAX)

struct frame {
	FRAME_FIELDS(FIELD_MEMBER)
	bool inlined; /* into the next frame; the readers of the database set it */
};

extern const struct fields frame_fields;

#define FRAME_UNKNOWN                                                           \
	{                                                                       \
		.line = UNKNOWN, .column = UNKNOWN, .declaration_line = UNKNOWN \
	}

/* Where frames come from. Stored in the database. */
enum quality {
	QUALITY_NONE = 0,
	QUALITY_SYMBOL_TABLE = 1,
	QUALITY_DEBUG_INFO = 2,
};

/* The frames of one address, innermost first. All but the last are inlined. */
struct symbols {
	int64_t quality;
	size_t count;
	struct frame frames[MAX_INLINE_DEPTH];
};

static inline void code_symbols(struct coder *coder, struct symbols *symbols)
{
	symbols->quality = code_within(coder, symbols->quality, 0, QUALITY_DEBUG_INFO);
	symbols->count = (size_t)code_within(coder, (int64_t)symbols->count, 0, MAX_INLINE_DEPTH);
	for (size_t i = 0; i < symbols->count; i++)
		fields_code(coder, frame_fields, &symbols->frames[i]);
}

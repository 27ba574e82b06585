/*
 * A series, a process and a frame each have one list of X(name, type, most). Their struct members,
 * SQL columns, bindings and codecs all follow from that list. `most` is the largest number, or the
 * longest text, that decoding accepts.
 */
#pragma once

#include "proto/base/coder.h"
#include "proto/base/hash.h"

enum field_type {
	FIELD_TEXT,
	FIELD_OPTIONAL_TEXT, /* may be NULL */
	FIELD_COUNT,
	FIELD_OPTIONAL, /* a count, or UNKNOWN */
	FIELD_FLAG,
	FIELD_STATE, /* an enum process_state, which databases store by its name */
};

#define C_TYPE_TEXT const char *
#define C_TYPE_OPTIONAL_TEXT const char *
#define C_TYPE_COUNT int64_t
#define C_TYPE_OPTIONAL int64_t
#define C_TYPE_FLAG int64_t
#define C_TYPE_STATE int64_t

#define FIELD_MEMBER(name, type, most) C_TYPE_##type name;

/* The names of a list's fields as "a, b, c", and as many SQL parameters as "?, ?, ?". */
#define FIELD_NAMES(list) FIELD_TEXT_OF(list(FIELD_NAME))
#define FIELD_MARKS(list) FIELD_TEXT_OF(list(FIELD_MARK))
#define FIELD_NAME(name, ...) , name
#define FIELD_MARK(...) , ?
#define FIELD_TEXT_OF(list) FIELD_TEXT_AFTER_FIRST(list)
#define FIELD_TEXT_AFTER_FIRST(nothing, ...) #__VA_ARGS__

struct field {
	const char *name;
	enum field_type type;
	size_t offset;
	int64_t most;
};

struct fields {
	const struct field *all;
	size_t count;
};

static inline bool field_is_text(const struct field *field)
{
	return field->type <= FIELD_OPTIONAL_TEXT;
}

/* The field's member in a struct. */
static inline const char **field_text(const struct field *field, const void *object)
{
	return (const char **)((uintptr_t)object + field->offset);
}

static inline int64_t *field_number(const struct field *field, const void *object)
{
	return (int64_t *)((uintptr_t)object + field->offset);
}

/* Writes or reads the fields in order. Texts that are read point into the input. */
void fields_code(struct coder *coder, struct fields fields, void *object);

/*
 * Copies the texts into one block and points the fields there. Returns it, or NULL without memory.
 */
char *fields_copy_texts(struct fields fields, void *object);

/* The size of that block. */
size_t fields_text_bytes(struct fields fields, const void *object);

/* These two are for structs that have no NULL text. */
bool fields_equal(struct fields fields, const void *a, const void *b);
struct hash128 fields_hash(struct fields fields, const void *object);

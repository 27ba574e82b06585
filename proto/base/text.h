/* Users' text arrives as bytes and must stay text wherever it goes. */
#pragma once

#include "proto/base/buf.h"
#include "proto/base/cursor.h"

/* Decodes one UTF-8 character. Returns its length, or 0 if the bytes are not valid. */
size_t text_decode(struct slice bytes, uint32_t *character);

/* Appends valid UTF-8: a NUL or an invalid byte becomes the four characters \xNN. */
void text_put_valid(struct buf *out, struct slice bytes);

/* As text_put_valid, in a string that the caller frees. NULL without memory. */
char *text_valid(struct slice bytes);

/* Appends what is safe on a terminal or in a log: control characters are spelt out too. */
void text_put_printable(struct buf *out, const char *text);

/* `out` holds 2 * size + 1 characters. */
void text_hex(char *out, const void *bytes, size_t size);

bool text_is_hex(const char *text);

/*
 * 1 to 64 letters, digits and underscores, not starting with a digit: SQL needs no quotes for it.
 */
bool text_is_identifier(const char *text);

/* The part of a path after its last slash. */
const char *text_basename(const char *path);

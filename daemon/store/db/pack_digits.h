/*
 * Numbers as decimal digits, two to a byte, so that plain SQL can read them with hex() and
 * replace(). Each starts with a mark, which is one of the hexadecimal digits above 9. Places count
 * half bytes.
 */
#pragma once

#include <endian.h>
#include <string.h>

#include "daemon/store/db/pack_codec.h"

enum mark {
	MARK_ROW_END = 0xa,
	MARK_POSITIVE = 0xb,
	MARK_ZERO = 0xc,
	MARK_NEGATIVE = 0xd,
	MARK_UNKNOWN = 0xf,
};

/* The number that stands for MARK_UNKNOWN. */
#define NO_NUMBER INT64_MIN
/* A word holds a mark and these many digits at any place. A longer number takes two words. */
#define WORD_DIGITS 12
#define WORD_LIMIT 1000000000000
#define HIGH_BITS 0x8888888888888888

#define PADDED_BYTES (PACK_MAX_BYTES + 3 * sizeof(uint64_t))

/* A stored pack's rows, with nothing but their contexts decoded. */
struct pack_outline {
	size_t positions[PACK_WINDOW_COLUMNS], width;
	int64_t contexts[PACK_ROWS];
	uint32_t starts[PACK_ROWS], ends[PACK_ROWS]; /* of what follows each context's number */
	uint8_t digits[PADDED_BYTES];
};

/* Returns false if the pack is damaged or has only one row. */
bool pack_outline(const struct pack *pack, struct pack_outline *outline);

/* For 0 to 9999, the number that has the same digits in hexadecimal. */
extern uint16_t four_digits[10000];

/* For a value below WORD_LIMIT. */
static inline uint64_t to_digits(uint64_t value)
{
	uint64_t above_four = value / 10000, above_eight = value / 100000000;

	return (uint64_t)four_digits[above_eight] << 32 |
	       (uint64_t)four_digits[above_four - above_eight * 10000] << 16 |
	       four_digits[value - above_four * 10000];
}

/* The reverse, for up to 8 digits. It joins neighbours: digits into pairs, pairs into fours. */
static inline uint32_t from_digits(uint32_t digits)
{
	digits -= (digits >> 4 & 0x0f0f0f0f) * (0x10 - 10);
	digits -= (digits >> 8 & 0x00ff00ff) * (0x100 - 100);
	return digits - (digits >> 16) * (0x10000 - 10000);
}

/* It writes whole words, so `bytes` needs a spare one at its end. */
struct digit_writer {
	uint8_t *bytes;
	size_t place;
	uint64_t recent; /* the last half bytes, which may have to be written again */
};

static inline void put_half_bytes(struct digit_writer *writer, uint64_t value, size_t count)
{
	uint64_t word;

	writer->recent = writer->recent << 4 * count | value;
	word = htobe64(writer->recent << (64 - 4 * (count + writer->place % 2)));
	memcpy(writer->bytes + writer->place / 2, &word, sizeof word);
	writer->place += count;
}

static inline void put_marked(struct digit_writer *writer, uint64_t mark, uint64_t value)
{
	uint64_t digits = to_digits(value);
	size_t count = (size_t)(66 - __builtin_clzll(2 * digits + 1)) / 4;

	put_half_bytes(writer, mark << 4 * count | digits, count + 1);
}

static inline void put_number(struct digit_writer *writer, int64_t number)
{
	/* Arithmetic in place of branches, which the CPU would often guess wrong. */
	uint64_t mark = MARK_POSITIVE + (uint64_t)(number <= 0) + (uint64_t)(number < 0) +
			2 * (uint64_t)(number == NO_NUMBER);
	uint64_t size = (number < 0 ? -(uint64_t)number : (uint64_t)number) & INT64_MAX;

	if (LIKELY(size < WORD_LIMIT)) {
		put_marked(writer, mark, size);
		return;
	}
	put_marked(writer, mark, size / WORD_LIMIT);
	put_half_bytes(writer, to_digits(size % WORD_LIMIT), WORD_DIGITS);
}

/* The half bytes from this place on, the first one highest. At an odd place, only 15. */
static inline uint64_t word_at(const uint8_t *bytes, size_t place)
{
	uint64_t word;

	memcpy(&word, bytes + place / 2, sizeof word);
	return be64toh(word) << 4 * (place % 2);
}

static inline void copy_half_bytes(struct digit_writer *writer, const uint8_t *bytes, size_t place,
				   size_t end)
{
	for (size_t count; (count = MIN(end - place, WORD_DIGITS + 2)); place += count)
		put_half_bytes(writer, word_at(bytes, place) >> (64 - 4 * count), count);
}

/* The highest bit of each half byte that is MARK_ROW_END. */
static inline uint64_t row_ends_in(uint64_t word)
{
	return word & ~(word << 1) & word << 2 & ~(word << 3) & HIGH_BITS;
}

/* How many digits the word starts with, up to `most`. */
static inline size_t digits_in(uint64_t word, size_t most)
{
	uint64_t marks = word & (word << 1 | word << 2) & HIGH_BITS;

	return (size_t)__builtin_clzll(marks | 1ULL << (63 - 4 * most)) / 4;
}

static inline uint64_t value_of_first(uint64_t word, size_t count)
{
	uint64_t digits = word >> 4 >> (60 - 4 * count), value = from_digits((uint32_t)digits);

	if (UNLIKELY(count > 8))
		value += (uint64_t)from_digits((uint32_t)(digits >> 32)) * 100000000;
	return value;
}

/*
 * Reads the number whose mark is at `*place`, and moves on to the next mark. It reads up to two
 * words. If the number is malformed, it sets `*damage` to something other than 0.
 */
static inline int64_t take_number(const uint8_t *bytes, uint32_t *place, uint64_t *damage)
{
	/* A table in place of branches. The form is 1 without digits and 2 with them. */
	static const struct {
		uint64_t form, factor, offset;
	} marks[16] = {
		[MARK_POSITIVE] = {2, 1, 0},
		[MARK_ZERO] = {1, 0, 0},
		[MARK_NEGATIVE] = {2, UINT64_MAX, 0},
		[MARK_UNKNOWN] = {1, 0, (uint64_t)NO_NUMBER},
	};
	uint64_t word = word_at(bytes, *place), mark = word >> 60;
	size_t count = digits_in(word << 4, WORD_DIGITS);
	uint64_t size = value_of_first(word << 4, count);

	*damage |= marks[mark].form ^ (1U + (count != 0));
	*place += (uint32_t)count + 1;
	if (UNLIKELY(count == WORD_DIGITS)) {
		word = word_at(bytes, *place);
		count = digits_in(word, PACK_MAX_DIGITS - WORD_DIGITS);
		*place += (uint32_t)count;
		for (size_t i = 0; i < count; i++)
			size *= 10;
		size += value_of_first(word, count);
		*damage |= size >> 63;
	}
	return (int64_t)(size * marks[mark].factor + marks[mark].offset);
}

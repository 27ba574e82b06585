/* The environment variables that `memprofctl run` sets and the runtime reads. */
#pragma once

#include <string.h>

#include "proto/base/units.h"
#include "proto/wire/wire.h"

#define SERVICE_VARIABLE "MEMPROFD_SERVICE"
#define LABELS_VARIABLE "MEMPROFD_LABELS"
#define SAMPLE_VARIABLE "MEMPROFD_SAMPLE"
#define INTERVAL_VARIABLE "MEMPROFD_INTERVAL"
#define STATS_VARIABLE "MEMPROFD_STATS"
#define SPOOL_DIR_VARIABLE "MEMPROFD_SPOOL_DIR"
#define MMAP_VARIABLE "MEMPROFD_MMAP"
#define IDLE_VARIABLE "MEMPROFD_IDLE"
#define SEED_VARIABLE "MEMPROFD_SEED"

#define DEFAULT_SAMPLE_BYTES (512 * KIBIBYTE)
#define DEFAULT_INTERVAL_MS (10 * SECOND_MS)

#define SAMPLE_FORMS "'all', or a mean distance from 1 to 1GiB such as 4096 or 512KiB"
#define INTERVAL_FORMS "a duration from 1ms to 1h, such as 200ms or 10s"
#define SWITCH_FORMS "1 or 0"

/* 0 stands for every allocation. The upper limit lets a weight fit 32 bits. */
static inline bool parse_sample(const char *text, int64_t *bytes)
{
	*bytes = 0;
	return strcasecmp(text, "all") == 0 ||
	       (parse_bytes(text, bytes) && *bytes >= 1 && *bytes <= GIBIBYTE);
}

static inline bool parse_interval(const char *text, int64_t *ms)
{
	return parse_duration(text, ms) && *ms >= 1 && *ms <= HOUR_MS;
}

static inline bool parse_switch(const char *text, int64_t *on)
{
	return parse_count(text, on) && *on <= 1;
}

struct label_storage {
	uint8_t names[WIRE_MAX_LABELS][2][WIRE_MAX_NAME];
};

/* Copies up to one of `ends`; if there are any, a backslash takes the next character as it is. */
static inline struct slice keep_name(const char **text, const char *ends,
				     uint8_t out[WIRE_MAX_NAME])
{
	struct slice name = {out, 0};

	for (; **text && !strchr(ends, **text); (*text)++, name.size++) {
		if (*ends && **text == '\\' && (*text)[1])
			(*text)++;
		/* A name too long to keep fails the check for its length. */
		if (name.size < WIRE_MAX_NAME)
			out[name.size] = (uint8_t)(*text)[0];
	}
	return name;
}

/* Adds the labels of `text`, which may be NULL. Returns NULL, or what is wrong. */
static inline const char *parse_labels(const char *text, struct wire_hello *hello,
				       struct label_storage *storage)
{
	for (; text && *text; hello->label_count++) {
		struct wire_label *label = &hello->labels[hello->label_count];

		if (hello->label_count == WIRE_MAX_LABELS)
			return "there are more than 32 labels";
		text += strspn(text, " ");
		label->key = keep_name(&text, "=,", storage->names[hello->label_count][0]);
		if (*text++ != '=')
			return "labels are written KEY=VALUE,KEY=VALUE";
		label->value = keep_name(&text, ",", storage->names[hello->label_count][1]);
		text += *text == ',';
	}
	return NULL;
}

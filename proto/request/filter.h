/* Which series, process and time a request is about. */
#pragma once

#include "proto/base/buf.h"
#include "proto/base/cursor.h"
#include "proto/model/limits.h"

/*
 * NULL and UNKNOWN match everything. Text is valid UTF-8, as it is stored. The service, the host
 * and a label's value match a name that equals them, or that they match as a glob.
 */
struct filter {
	char *service, *host;
	char *build; /* the start of a build id, in lower case */
	size_t label_count;
	char *labels[WIRE_MAX_LABELS]; /* KEY=VALUE or KEY!=VALUE */
	int64_t uid, pid;
	int64_t since_ms, until_ms;
	bool of_base_file; /* it is applied to the file of --base-file */
};

#define FILTER_ALL \
	((struct filter){.uid = UNKNOWN, .pid = UNKNOWN, .since_ms = UNKNOWN, .until_ms = UNKNOWN})

/* One of a filter's labels, taken apart. */
struct label_matcher {
	struct slice key;
	const char *value;
	bool negated;
};

void filter_free(struct filter *filter);
bool filter_is_all(const struct filter *filter);

/* `filter` with the parts that `changes` has replaced. It borrows their text. */
struct filter filter_changed(const struct filter *filter, const struct filter *changes);

struct label_matcher filter_label(const char *text);
bool filter_matches(const char *pattern, const char *name);

/* False for an unclosed bracket or a trailing backslash. */
bool filter_glob_is_valid(const char *glob);

#include "proto/request/filter.h"

#include <fnmatch.h>
#include <stdlib.h>

void filter_free(struct filter *filter)
{
	free(filter->service);
	free(filter->host);
	free(filter->build);
	for (size_t i = 0; i < filter->label_count; i++)
		free(filter->labels[i]);
}

bool filter_is_all(const struct filter *filter)
{
	return !filter->service && !filter->host && !filter->build && !filter->label_count &&
	       filter->uid == UNKNOWN && filter->pid == UNKNOWN && filter->since_ms == UNKNOWN &&
	       filter->until_ms == UNKNOWN;
}

static bool has_label_key(const struct filter *filter, struct slice key)
{
	for (size_t i = 0; i < filter->label_count; i++)
		if (slice_equal(filter_label(filter->labels[i]).key, key))
			return true;
	return false;
}

struct filter filter_changed(const struct filter *filter, const struct filter *changes)
{
	struct filter result = *changes;

	result.service = changes->service ? changes->service : filter->service;
	result.host = changes->host ? changes->host : filter->host;
	result.build = changes->build ? changes->build : filter->build;
	result.uid = changes->uid != UNKNOWN ? changes->uid : filter->uid;
	result.pid = changes->pid != UNKNOWN ? changes->pid : filter->pid;
	for (size_t i = 0; i < filter->label_count && result.label_count < WIRE_MAX_LABELS; i++)
		if (!has_label_key(changes, filter_label(filter->labels[i]).key))
			result.labels[result.label_count++] = filter->labels[i];
	if (changes->since_ms == UNKNOWN && changes->until_ms == UNKNOWN) {
		result.since_ms = filter->since_ms;
		result.until_ms = filter->until_ms;
	} else if (changes->until_ms == UNKNOWN && changes->since_ms < filter->since_ms) {
		result.until_ms = filter->since_ms;
	}
	return result;
}

struct label_matcher filter_label(const char *text)
{
	size_t size = strcspn(text, "=");
	bool negated = size && text[size - 1] == '!';

	return (struct label_matcher){{(const uint8_t *)text, size - negated},
				      text[size] ? text + size + 1 : NULL,
				      negated};
}

bool filter_matches(const char *pattern, const char *name)
{
	return !pattern || strcmp(pattern, name) == 0 || fnmatch(pattern, name, 0) == 0;
}

bool filter_glob_is_valid(const char *glob)
{
	for (; *glob; glob++) {
		if (*glob == '\\') {
			if (!*++glob)
				return false;
		} else if (*glob == '[') {
			/* A set has at least one member, which may be a closing bracket. */
			glob += glob[1] == '!' || glob[1] == '^' ? 2 : 1;
			if (!*glob || !(glob = strchr(glob + 1, ']')))
				return false;
		}
	}
	return true;
}

/* The labels that say where a sender runs, from the names of its control groups. */
#pragma once

#include "proto/wire/wire.h"

/* Each is "" if the groups do not name one. */
struct cgroup_labels {
	char unit[WIRE_MAX_NAME + 1], container[WIRE_MAX_NAME + 1], pod[WIRE_MAX_NAME + 1];
};

/* From the text of /proc/PID/cgroup, which this changes. */
struct cgroup_labels cgroup_parse(char *text);

/*
 * A copy of the greeting with the labels of that process, where it has room and no label of the
 * same name. The copy borrows from `labels`.
 */
struct wire_hello cgroup_add_labels(const struct wire_hello *hello, int64_t pid,
				    struct cgroup_labels *labels);

/*
 * Each part of a path is judged alone. A daemon that runs in a container itself sees paths that are
 * relative to its own group, such as /../../pod1f.../3c..., without the parts that they share.
 */
#include "daemon/ingest/cgroup.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>

#include "daemon/ingest/liveness.h"

#define HEX "0123456789abcdef"
#define ID_DIGITS 64
#define SHORT_ID_DIGITS 12 /* as `docker ps` and `podman ps` show it */
#define UUID_SIZE 36
#define STATIC_POD_DIGITS 32
/* With cgroup v1, the file has a path for each of a dozen controllers. */
#define MAX_FILE_BYTES 16384

static bool is_like(const char *name, const char *glob)
{
	return fnmatch(glob, name, 0) == 0;
}

static void set(char label[WIRE_MAX_NAME + 1], const char *text, size_t size)
{
	snprintf(label, WIRE_MAX_NAME + 1, "%.*s", (int)size, text);
}

/* The engine's id that the name ends in, before any .scope or .slice; or NULL. */
static const char *final_id(const char *name)
{
	size_t size = strlen(name);
	const char *id;

	if (is_like(name, "*.scope") || is_like(name, "*.slice"))
		size -= strlen(".scope");
	if (size < ID_DIGITS)
		return NULL;
	id = name + size - ID_DIGITS;
	return strspn(id, HEX) == ID_DIGITS && (id == name || strchr("-_:", id[-1])) ? id : NULL;
}

/* Kubernetes's podUID or kubepods-CLASS-podUID.slice, or Podman's *-libpod_pod_ID.slice. */
static void find_pod(struct cgroup_labels *labels, const char *name)
{
	const char *pod = is_like(name, "*kubepods*-pod*") ? strstr(name, "-pod") + 1 : name;
	size_t size = is_like(pod, "pod*") ? strspn(pod += strlen("pod"), HEX "-_") : 0;

	if (is_like(name, "*libpod_pod_*") && final_id(name)) {
		set(labels->pod, final_id(name), SHORT_ID_DIGITS);
	} else if (size == UUID_SIZE || size == STATIC_POD_DIGITS) {
		set(labels->pod, pod, size);
		/* In a slice's name a dash separates parents, so the UID has underscores. */
		for (char *at = labels->pod; (at = strchr(at, '_'));)
			*at = '-';
	}
}

static void find_container(struct cgroup_labels *labels, const char *name)
{
	/* conmon watches a container from outside. */
	if (is_like(name, "*-conmon-*") || is_like(name, "*libpod_pod_*"))
		return;
	if (final_id(name))
		set(labels->container, final_id(name), SHORT_ID_DIGITS);
	else if (is_like(name, "crun-?*.scope") || is_like(name, "runc-?*.scope"))
		set(labels->container, name + strlen("crun-"),
		    strlen(name) - strlen("crun-.scope"));
	else
		return;
	/* A unit around a container is its engine's, unless Podman runs it as that very unit. */
	if (!is_like(name, "libpod-payload-*"))
		labels->unit[0] = '\0';
}

static void find_unit(struct cgroup_labels *labels, const char *name)
{
	/* systemd puts this before a name that could be one of the kernel's files. */
	name += name[0] == '_';
	if (is_like(name, "session-*.scope") || is_like(name, "user@*.service"))
		labels->unit[0] = '\0';
	else if (is_like(name, "?*.service"))
		set(labels->unit, name, strlen(name));
}

static struct cgroup_labels parse_path(char *path)
{
	/* Desktops start terminals and other applications as services that are named app-*. */
	bool is_desktop = is_like(path, "*/user@*.service/app.slice/app-*-*.service*") ||
			  is_like(path, "*/user@*.service/app.slice/app-*@*.service*");
	struct cgroup_labels labels = {0};
	const char *name;

	while ((name = strsep(&path, "/"))) {
		find_pod(&labels, name);
		find_container(&labels, name);
		if (!is_desktop)
			find_unit(&labels, name);
	}
	return labels;
}

struct cgroup_labels cgroup_parse(char *text)
{
	struct cgroup_labels all = {0};
	bool is_unit_in_container = false;

	/* A line without its end was cut, and might give half a name. */
	for (char *line = strsep(&text, "\n"); text; line = strsep(&text, "\n")) {
		/* systemd leaves a process where it was in hierarchies other than these two. */
		bool is_systemds = is_like(line, "0::*") || is_like(line, "*:name=systemd:*");
		struct cgroup_labels one = parse_path(strchrnul(line, '/'));

		if (is_systemds && !all.unit[0]) {
			set(all.unit, one.unit, strlen(one.unit));
			is_unit_in_container = one.container[0];
		}
		if (!all.container[0])
			set(all.container, one.container, strlen(one.container));
		if (!all.pod[0])
			set(all.pod, one.pod, strlen(one.pod));
	}
	/* An engine that knows only cgroup v1 leaves its containers in its own unit in v2. */
	if (all.container[0] && !is_unit_in_container)
		all.unit[0] = '\0';
	return all;
}

static struct cgroup_labels labels_of(int64_t pid)
{
	char path[64], text[MAX_FILE_BYTES], own[MAX_FILE_BYTES];

	snprintf(path, sizeof path, "/proc/%" PRId64 "/cgroup", pid);
	liveness_read_file(path, text, sizeof text);
	liveness_read_file("/proc/self/cgroup", own, sizeof own);
	/* A daemon that a job starts for itself should not label everything with that job. */
	return strcmp(text, own) == 0 ? (struct cgroup_labels){0} : cgroup_parse(text);
}

static void add_label(struct wire_hello *hello, const char *key, const char *value)
{
	for (size_t i = 0; i < hello->label_count; i++)
		if (slice_equal(hello->labels[i].key, slice_of_text(key)))
			return;
	if (value[0] && hello->label_count < WIRE_MAX_LABELS)
		hello->labels[hello->label_count++] =
			(struct wire_label){slice_of_text(key), slice_of_text(value)};
}

struct wire_hello cgroup_add_labels(const struct wire_hello *hello, int64_t pid,
				    struct cgroup_labels *labels)
{
	struct wire_hello labelled = *hello;

	if (pid <= 0)
		return labelled;
	*labels = labels_of(pid);
	add_label(&labelled, "unit", labels->unit);
	add_label(&labelled, "container", labels->container);
	add_label(&labelled, "pod", labels->pod);
	return labelled;
}

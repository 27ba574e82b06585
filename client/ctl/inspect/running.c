#include "client/ctl/inspect/running.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

int running_program(int64_t pid, char path[PATH_MAX])
{
	struct stat running, named;
	char link[64];

	snprintf(link, sizeof link, "/proc/%" PRId64 "/exe", pid);
	if (stat(link, &running) < 0)
		return -errno;
	/* The file may have been replaced since, or may be in a container. */
	if (!realpath(link, path) || stat(path, &named) < 0 || named.st_ino != running.st_ino ||
	    named.st_dev != running.st_dev)
		snprintf(path, PATH_MAX, "%s", link);
	return 0;
}

/* Returns the first record of one of the process's files that has `text`, or starts with it. */
static char *find_record(int64_t pid, const char *name, int separator, const char *text,
			 bool at_start)
{
	char path[64], *record = NULL;
	bool is_found = false;
	size_t room = 0;
	FILE *file;

	snprintf(path, sizeof path, "/proc/%" PRId64 "/%s", pid, name);
	if (!(file = fopen(path, "re")))
		return NULL;
	while (!is_found && getdelim(&record, &room, separator, file) > 0)
		is_found = at_start ? strstr(record, text) == record : strstr(record, text) != NULL;
	fclose(file);
	if (is_found)
		return record;
	free(record);
	return NULL;
}

bool running_has_mapped(int64_t pid, const char *file_name)
{
	char *line = find_record(pid, "maps", '\n', file_name, false);
	bool is_mapped = line;

	free(line);
	return is_mapped;
}

/* What follows the key and its mark, in the record that starts with them; or NULL. */
static char *find_value(int64_t pid, const char *file, char end, const char *key, const char *mark)
{
	char start[64], *record;
	size_t size = (size_t)snprintf(start, sizeof start, "%s%s", key, mark);

	if ((record = find_record(pid, file, end, start, true)))
		memmove(record, record + size, strlen(record + size) + 1);
	return record;
}

char *running_variable(int64_t pid, const char *name)
{
	return find_value(pid, "environ", '\0', name, "=");
}

char *running_status(int64_t pid, const char *key)
{
	return find_value(pid, "status", '\n', key, ":\t");
}

int64_t running_status_number(int64_t pid, const char *key)
{
	char *text = running_status(pid, key);
	int64_t number = text ? strtoll(text, NULL, 10) : UNKNOWN;

	free(text);
	return number;
}

#include "proto/transport/places.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define SYSTEM_RUNTIME_DIR "/run/memprofd"
#define SYSTEM_STATE_DIR "/var/lib/memprofd"
#define SYSTEM_CONFIG_FILE "/etc/memprofd.conf"

static bool join(char out[PATH_MAX], const char *head, const char *tail)
{
	return head && head[0] && snprintf(out, PATH_MAX, "%s%s", head, tail) < PATH_MAX;
}

bool places_state_dir(char out[PATH_MAX])
{
	if (geteuid() == 0)
		return join(out, SYSTEM_STATE_DIR, "");
	return join(out, secure_getenv("XDG_STATE_HOME"), "/memprofd") ||
	       join(out, secure_getenv("HOME"), "/.local/state/memprofd");
}

bool places_runtime_dir(char out[PATH_MAX])
{
	if (join(out, secure_getenv(RUNTIME_DIR_VARIABLE), ""))
		return true;
	if (geteuid() == 0)
		return join(out, SYSTEM_RUNTIME_DIR, "");
	/* Not /tmp without a login session: another user could take the name there first. */
	return join(out, secure_getenv("XDG_RUNTIME_DIR"), "/memprofd") || places_state_dir(out);
}

bool places_config_file(char out[PATH_MAX])
{
	if (geteuid() == 0)
		return join(out, SYSTEM_CONFIG_FILE, "");
	return join(out, secure_getenv("XDG_CONFIG_HOME"), "/memprofd.conf") ||
	       join(out, secure_getenv("HOME"), "/.config/memprofd.conf");
}

bool places_address(struct sockaddr_un *address, const char *directory, const char *name)
{
	*address = (struct sockaddr_un){.sun_family = AF_UNIX};
	return snprintf(address->sun_path, sizeof address->sun_path, "%s/%s", directory, name) <
	       (int)sizeof address->sun_path;
}

bool places_find(struct places *places, const char *directory, const char *name)
{
	char path[PATH_MAX];

	if (!directory || !directory[0])
		directory = secure_getenv(RUNTIME_DIR_VARIABLE);
	if (directory && directory[0]) {
		places->count = 1;
		return places_address(&places->addresses[0], directory, name);
	}
	places->count = 0;
	if (geteuid() != 0 && places_runtime_dir(path) &&
	    places_address(&places->addresses[0], path, name))
		places->count++;
	return places_address(&places->addresses[places->count++], SYSTEM_RUNTIME_DIR, name);
}

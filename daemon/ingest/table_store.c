#include "daemon/ingest/table_store.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include "proto/base/units.h"

/* All names share one variable in the next daemon's environment, which holds 128 KiB. */
#define MAX_KEPT 4096
#define NAME_FORMAT "t%x.%x.%x"
#define MESSAGE_SIZE 96

static int64_t capacity;
static _Atomic int64_t kept;

static void format_message(char out[MESSAGE_SIZE], const char *action, int fd,
			   const struct ucred *peer)
{
	struct stat status = {0};

	fstat(fd, &status);
	snprintf(out, MESSAGE_SIZE, "%s\nFDNAME=" NAME_FORMAT, action, peer->uid,
		 (unsigned)peer->pid, (unsigned)status.st_ino);
}

bool table_store_add(int fd, const struct ucred *peer)
{
	char message[MESSAGE_SIZE];

	if (++kept <= capacity) {
		format_message(message, "FDSTORE=1\nFDPOLL=0", fd, peer);
		if (sd_pid_notify_with_fds(0, 0, message, &fd, 1) > 0)
			return true;
	}
	kept--;
	return false;
}

void table_store_remove(int fd, const struct ucred *peer)
{
	char message[MESSAGE_SIZE];

	format_message(message, "FDSTOREREMOVE=1", fd, peer);
	sd_notify(0, message);
	kept--;
}

void table_store_recover(void (*take)(void *argument, int fd, const struct ucred *peer),
			 void *argument)
{
	/* systemd sets this from release 254 on, and our unit does for earlier ones. */
	const char *size = getenv("FDSTORE");
	char **names = NULL;
	int count = sd_listen_fds_with_names(0, &names);

	if (!size || !parse_count(size, &capacity))
		capacity = 0;
	capacity = MIN(capacity, MAX_KEPT);
	for (int i = 0; i < count; i++) {
		unsigned uid, pid, inode;

		/* NOLINTNEXTLINE(cert-err34-c): only this file makes such names. */
		if (sscanf(names[i], NAME_FORMAT, &uid, &pid, &inode) == 3) {
			kept++;
			take(argument, SD_LISTEN_FDS_START + i,
			     &(struct ucred){.pid = (pid_t)pid, .uid = uid});
		}
		free(names[i]);
	}
	free(names);
}

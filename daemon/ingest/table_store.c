#include "daemon/ingest/table_store.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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

static bool add(int table_fd, const struct ucred *peer, int fd, int64_t most)
{
	char message[MESSAGE_SIZE];

	if (++kept <= most) {
		format_message(message, "FDSTORE=1\nFDPOLL=0", table_fd, peer);
		if (sd_pid_notify_with_fds(0, 0, message, &fd, 1) > 0)
			return true;
	}
	kept--;
	return false;
}

bool table_store_add(int fd, const struct ucred *peer)
{
	return add(fd, peer, fd, capacity);
}

/* It gets the table's name, so that systemd removes the two together. */
bool table_store_add_rollup(int fd, const struct ucred *peer, int rollup_fd)
{
	return add(fd, peer, rollup_fd, capacity / 2);
}

void table_store_remove(int fd, const struct ucred *peer, bool has_rollup)
{
	char message[MESSAGE_SIZE];

	format_message(message, "FDSTOREREMOVE=1", fd, peer);
	sd_notify(0, message);
	kept -= 1 + has_rollup;
}

/* Only a memfd has seals. */
static bool is_table(int index)
{
	return fcntl(SD_LISTEN_FDS_START + index, F_GET_SEALS) >= 0;
}

/*
 * The descriptor that has the table's name, or -1. Its name is then emptied, to mark it as taken.
 */
static int take_rollup(char **names, int count, int table)
{
	for (int i = 0; i < count; i++)
		if (i != table && strcmp(names[i], names[table]) == 0 && !is_table(i)) {
			names[i][0] = '\0';
			return SD_LISTEN_FDS_START + i;
		}
	return -1;
}

void table_store_recover(void (*take)(void *argument, int fd, int rollup_fd,
				      const struct ucred *peer),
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
		if (sscanf(names[i], NAME_FORMAT, &uid, &pid, &inode) == 3 && is_table(i)) {
			int rollup_fd = take_rollup(names, count, i);

			kept += 1 + (rollup_fd >= 0);
			take(argument, SD_LISTEN_FDS_START + i, rollup_fd,
			     &(struct ucred){.pid = (pid_t)pid, .uid = uid});
		}
	}
	for (int i = 0; i < count; i++)
		free(names[i]);
	free(names);
}

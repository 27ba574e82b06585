/*
 * Starts and stops sampling in a running program, on the orders of `memprofctl attach`. That makes
 * one of the program's threads call in here, with its signals blocked, from a point where it is
 * neither in the loader nor in the allocator. The other threads run on.
 */
#include <pthread.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "client/runtime/core/inheritance.h"
#include "client/runtime/core/pages.h"
#include "client/runtime/core/sandbox.h"
#include "client/runtime/core/settings.h"
#include "client/runtime/core/shared.h"
#include "client/runtime/interpose/confinement.h"
#include "client/runtime/interpose/new_delete.h"
#include "client/runtime/interpose/rebinding.h"
#include "client/runtime/interpose/redirect.h"
#include "client/runtime/interpose/start.h"
#include "client/runtime/interpose/track.h"
#include "client/runtime/report/delivery.h"

/* dl_iterate_phdr keeps modules from coming and going while its callback runs. */
static int restore_calls(struct dl_phdr_info *info UNUSED, size_t size UNUSED,
			 void *argument UNUSED)
{
	rebinding_undo();
	return 1;
}

/* A module that another thread is still loading could bind to the old functions, unseen. */
static int redirect_calls(struct dl_phdr_info *info UNUSED, size_t size UNUSED,
			  void *argument UNUSED)
{
	static bool has_allocator;

	for (const struct link_map *module = modules_first_loaded(); module;
	     module = module->l_next)
		if (module_of(module->l_ld) != module)
			return -1;
	if (!has_allocator)
		allocator_resolve_late();
	has_allocator = true;
	/* A forked child that was left unprofiled still has its parent's changes. */
	rebinding_undo();
	redirect_late();
	return 1;
}

static void pass_frees_on(void)
{
	blocks_clear_filter();
	allocator_divert_every_free(next_allocator.free);
	operators_unbind();
}

static enum outcome release(void)
{
	if (__memprofd_switch.state != SWITCH_STOPPED)
		return OUTCOME_WRONG_STATE;
	pass_frees_on();
	inheritance_release();
	shared_release();
	pages_release();
	this_thread = (struct thread_state){.busy = true};
	__memprofd_switch.state = SWITCH_OFF;
	return OUTCOME_DONE;
}

/* Counting ends first: a free that passed unseen before that would leave its block looking live. */
static enum outcome stop(void)
{
	if (__memprofd_switch.state == SWITCH_ON) {
		__memprofd_switch.state = SWITCH_STOPPED;
		runtime_note_gap(GAP_DETACHED);
		delivery_end(WIRE_GOODBYE, UNKNOWN);
		this_process.tracking = false;
	}
	track_nothing();
	dl_iterate_phdr(restore_calls, NULL);
	pass_frees_on();
	return OUTCOME_DONE;
}

/* In a container, the same path may lead nowhere, or to another daemon. */
static bool reaches_socket(const struct orders *orders)
{
	struct stat status;

	return stat(orders->socket.sun_path, &status) == 0 &&
	       status.st_dev == orders->socket_device && status.st_ino == orders->socket_inode &&
	       euidaccess(orders->socket.sun_path, W_OK) == 0;
}

/* Returns the descriptor that memprofctl has sent, or -1. */
static int take_socket(const int32_t channel[2])
{
	union {
		struct cmsghdr header;
		char room[CMSG_SPACE(sizeof(int))];
	} control = {0};
	struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1},
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = sizeof control};
	int fd = -1;

	if (channel[0] < 0)
		return -1;
	if (recvmsg(channel[0], &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) > 0 &&
	    control.header.cmsg_type == SCM_RIGHTS)
		memcpy(&fd, CMSG_DATA(&control.header), sizeof fd);
	close(channel[0]);
	close(channel[1]);
	return fd;
}

/* With a descriptor for the socket, the daemon can be reached only until this returns. */
static enum outcome start(const struct orders *orders, int socket)
{
	char *path = settings.places.addresses[0].sun_path;
	bool has_started;

	if (__memprofd_switch.state == SWITCH_ON)
		return OUTCOME_WRONG_STATE;
	if (socket < 0 && !reaches_socket(orders))
		return OUTCOME_NEEDS_SOCKET;
	release();
	__memprofd_switch.expects_start = true;
	if (!sandbox_allows(NEEDS_OF_DELIVERY) || !settings_take(orders, redirect_is_interposed()))
		return OUTCOME_FAILED;
	if (!redirect_is_interposed() && dl_iterate_phdr(redirect_calls, NULL) < 0)
		return OUTCOME_LOADER_BUSY;
	if (socket >= 0)
		snprintf(path, sizeof orders->socket.sun_path, "/proc/thread-self/fd/%d", socket);
	confinement_set_cut_off(socket >= 0);
	start_prepare_late();
	has_started = start_late();
	if (socket >= 0)
		path[0] = '\0';
	settings.places.count = socket < 0;
	if (has_started)
		return OUTCOME_DONE;
	__memprofd_switch.state = SWITCH_STOPPED;
	stop();
	return OUTCOME_FAILED;
}

EXPORT void __memprofd_obey(struct orders *orders);

void __memprofd_obey(struct orders *orders)
{
	KEEP_ERRNO;
	int cancelling, socket;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling);
	this_thread.busy = true;
	socket = take_socket(orders->channel);
	if (__memprofd_switch.is_fixed)
		orders->outcome = OUTCOME_WRONG_STATE;
	else if (orders->order == ORDER_START)
		orders->outcome = start(orders, socket);
	else
		orders->outcome = orders->order == ORDER_STOP ? stop() : release();
	if (socket >= 0)
		close(socket);
	track_draw_anew();
	this_thread.busy = false;
	pthread_setcancelstate(cancelling, NULL);
}

#include "daemon/private.h"

#include <errno.h>
#include <event2/thread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/core/directories.h"
#include "daemon/core/settings.h"
#include "daemon/core/timer.h"
#include "proto/base/clock.h"
#include "proto/base/exit_status.h"

#define LIFELINE STDIN_FILENO

static void send_news(const struct private_news *news)
{
	send(LIFELINE, news, sizeof *news, MSG_NOSIGNAL);
}

static void on_end(evutil_socket_t fd UNUSED, short events UNUSED, void *base)
{
	event_base_loopbreak(base);
}

bool private_serve(struct private_daemon *self)
{
	char last = 0;

	self->news.problem = (struct problem){0};
	send_news(&self->news);
	event_base_dispatch(self->daemon.base);
	recv(LIFELINE, &last, 1, MSG_DONTWAIT);
	return last != PRIVATE_DISCARD;
}

/*
 * Of the user's settings it takes only those about names and sizes. The others could make it
 * forward, listen, or empty a spool directory.
 */
static int take_own_settings(struct config *config, int argc, char **argv, struct problem *problem)
{
	static const char *const taken[] = {"host",
					    "wrappers",
					    "debuginfod",
					    "debuginfod-timeout",
					    "debuginfod-max-size",
					    "symbol-timeout",
					    "symbol-memory",
					    "symbol-quota",
					    "query-memory"};
	struct config own;
	int rc = config_read(&own, argc, argv, problem);

	for (size_t i = 0; rc == 0 && i < COUNT_OF(taken); i++) {
		const struct setting *setting = setting_named(taken[i]);

		if (own.values[setting - settings])
			rc = setting_apply(setting, config, own.values[setting - settings],
					   problem);
	}
	config_free(&own);
	return rc;
}

static int configure(struct private_daemon *self, const char *window)
{
	struct problem *problem = &self->news.problem;
	char state_dir[PATH_MAX];
	const char *arguments[] = {PRIVATE_NAME,  "--runtime-dir",     self->news.directory,
				   "--state-dir", state_dir,	       "--window",
				   window,	  "--config=/dev/null"};
	int count = COUNT_OF(arguments), rc;

	path_format(state_dir, "%s/state", self->news.directory);
	if ((rc = directory_create(state_dir, 0700)) < 0)
		return problem_set(problem, rc, "cannot create %.400s: %s", state_dir,
				   strerror(-rc));
	path_format(self->daemon.database_path, "%s/profiles.db", state_dir);
	if ((rc = config_read(&self->config, count, (char **)arguments, problem)) < 0)
		return rc;
	self->config.is_scratch = true;
	return take_own_settings(&self->config, count - 1, (char **)arguments, problem);
}

static int run(struct private_daemon *self, char **argv)
{
	static const int signals[] = {SIGTERM, SIGINT, SIGHUP};
	struct event *ends[1 + COUNT_OF(signals)] = {0};
	bool records = strcmp(argv[1], PRIVATE_RECORD) == 0;
	struct event_base *base;
	int rc = 0;

	if (evthread_use_pthreads() < 0 || !(base = self->daemon.base = event_base_new()))
		return problem_set(&self->news.problem, -ENOMEM, "cannot start the event loop");
	for (size_t i = 0; i < COUNT_OF(ends); i++) {
		ends[i] = i ? evsignal_new(base, signals[i - 1], on_end, base)
			    : event_new(base, LIFELINE, EV_READ, on_end, base);
		if (!ends[i] || event_add(ends[i], NULL) < 0)
			rc = problem_set(&self->news.problem, -EINVAL,
					 "only memprofctl can start " PRIVATE_NAME);
	}
	if (rc == 0 && (rc = private_directory_create(&self->news)) == 0 &&
	    (rc = configure(self, records ? argv[3] : "1m")) == 0)
		rc = records ? private_record(self, argv[2]) : private_read(self, argv[2], argv[3]);
	private_directory_remove(&self->news);
	for (size_t i = 0; i < COUNT_OF(ends); i++)
		event_free_if_any(ends[i]);
	event_base_free(base);
	return rc;
}

int private_main(int argc, char **argv, mode_t user_umask)
{
	struct private_daemon self = {.daemon = {.config = &self.config, .started_ms = wall_ms()},
				      .user_umask = user_umask};
	int rc;

	if (argc < 3 + (argc > 1 && strcmp(argv[1], PRIVATE_RECORD) == 0))
		return EXIT_USAGE;
	/* If memprofctl runs as a service, these are not meant for this process. */
	unsetenv("NOTIFY_SOCKET");
	unsetenv("FDSTORE");
	if ((rc = run(&self, argv)) >= 0)
		self.news.problem = (struct problem){0};
	send_news(&self.news);
	config_free(&self.config);
	return rc < 0 ? EXIT_FAILED : EXIT_DONE;
}

/* memprofd: starts the stages, runs the event loop, and stops them in order. */
#include <errno.h>
#include <event2/thread.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/directories.h"
#include "daemon/http/server.h"
#include "daemon/ingest/ingest.h"
#include "daemon/listener.h"
#include "daemon/log.h"
#include "daemon/symbols/child.h"
#include "daemon/timer.h"
#include "proto/places.h"
#include "proto/util/clock.h"

static void stop_loop(evutil_socket_t signal UNUSED, short events UNUSED, void *base)
{
	event_base_loopbreak(base);
}

static void prepare_process(void)
{
	struct rlimit files;

	umask(027);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
}

static int serve(struct daemon *daemon, int ingest_fd, int control_fd, struct problem *problem)
{
	const struct config *config = daemon->config;
	struct http_server *http;
	struct ingest *ingest;
	int rc;

	if ((rc = writer_start(daemon->database_path, config->window_ms, &daemon->writer,
			       problem)) < 0)
		return rc;
	if ((rc = symbolizer_start(daemon, &daemon->symbolizer, problem)) < 0)
		goto stop_writer;
	if ((rc = http_start(daemon, control_fd, &http, problem)) < 0)
		goto stop_symbolizer;
	if ((rc = ingest_start(daemon, ingest_fd, &ingest, problem)) < 0)
		goto stop_http;

	log_line("ready: sockets in %s, profiles in %s", config->runtime_dir,
		 daemon->database_path);
	event_base_dispatch(daemon->base);
	listener_unlink(config->runtime_dir, INGEST_SOCKET);
	rc = ingest_stop(ingest, problem);

stop_http:
	symbolizer_interrupt(daemon->symbolizer);
	http_stop(http);
stop_symbolizer:
	symbolizer_stop(daemon->symbolizer);
stop_writer:
	writer_stop(daemon->writer);
	return rc;
}

/* The sockets come before the database, so that senders can queue while it is being opened. */
static int listen_and_serve(struct daemon *daemon, struct problem *problem)
{
	const char *directory = daemon->config->runtime_dir;
	int ingest_fd, control_fd, rc;

	if ((ingest_fd = listener_open(directory, INGEST_SOCKET, 0666, problem)) < 0)
		return ingest_fd;
	if ((rc = control_fd = listener_open(directory, CONTROL_SOCKET, 0660, problem)) >= 0) {
		rc = serve(daemon, ingest_fd, control_fd, problem);
		listener_unlink(directory, CONTROL_SOCKET);
		close(control_fd);
	}
	listener_unlink(directory, INGEST_SOCKET);
	close(ingest_fd);
	return rc;
}

static int run(const struct config *config, struct problem *problem)
{
	struct daemon daemon = {.config = config, .started_ms = wall_ms()};
	struct event *terminate, *interrupt;
	int rc;

	/* Both locks are held until the process ends. */
	if ((rc = directory_claim(config->state_dir, 0750, "state-dir", problem)) < 0 ||
	    (rc = directory_claim(config->runtime_dir, 0755, "runtime-dir", problem)) < 0)
		return rc;
	path_format(daemon.database_path, "%s/profiles.db", config->state_dir);
	if (evthread_use_pthreads() < 0 || !(daemon.base = event_base_new()))
		return problem_set(problem, -ENOMEM, "cannot start the event loop");
	terminate = evsignal_new(daemon.base, SIGTERM, stop_loop, daemon.base);
	interrupt = evsignal_new(daemon.base, SIGINT, stop_loop, daemon.base);
	if (terminate && interrupt && event_add(terminate, NULL) == 0 &&
	    event_add(interrupt, NULL) == 0)
		rc = listen_and_serve(&daemon, problem);
	else
		rc = problem_set(problem, -ENOMEM, "cannot watch for signals");
	event_free_if_any(terminate);
	event_free_if_any(interrupt);
	event_base_free(daemon.base);
	return rc;
}

int main(int argc, char **argv)
{
	struct problem problem;
	struct config config;

	if (strcmp(argv[0], CHILD_NAME) == 0)
		return child_main(argc, argv);
	if (config_read(&config, argc, argv, &problem) < 0) {
		log_problem(&problem);
		return 2;
	}
	prepare_process();
	if (run(&config, &problem) < 0) {
		log_problem(&problem);
		return 1;
	}
	log_line("stopped");
	return 0;
}

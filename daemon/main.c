/* memprofd: starts the stages, runs the event loop, and stops them in order. */
#include <errno.h>
#include <event2/thread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/admin/leak_watch.h"
#include "daemon/clickhouse/pusher.h"
#include "daemon/collect/tcp_server.h"
#include "daemon/core/directories.h"
#include "daemon/core/listener.h"
#include "daemon/core/log.h"
#include "daemon/core/supervisor.h"
#include "daemon/core/timer.h"
#include "daemon/forward/forwarder.h"
#include "daemon/http/server.h"
#include "daemon/ingest/ingest.h"
#include "daemon/private.h"
#include "daemon/query/engine/query_memory.h"
#include "daemon/store/db/clean_stop.h"
#include "daemon/symbols/child.h"
#include "daemon/symbols/fetcher.h"
#include "proto/base/clock.h"
#include "proto/base/exit_status.h"
#include "proto/transport/places.h"

struct program {
	int argc;
	char **argv;
	struct config config;
	struct daemon daemon;
	struct listener ingest, control;
	struct tcp_server *tcp_server; /* NULL unless it listens on TCP */
};

static void on_signal(evutil_socket_t signal, short events UNUSED, void *argument)
{
	struct program *program = argument;

	if (signal != SIGHUP) {
		event_base_loopbreak(program->daemon.base);
		return;
	}
	supervisor_notify("RELOADING=1");
	config_reload(&program->config, program->argc, program->argv);
	if (program->tcp_server)
		tcp_server_reload(program->tcp_server);
	if (getenv("CREDENTIALS_DIRECTORY"))
		log_line(
			"warning: on most systemd releases a reload does not refresh LoadCredential=, "
			"so a token revoked in such a file stays valid until 'systemctl restart'");
	supervisor_notify("READY=1");
}

/* Returns the umask that the process had. */
static mode_t prepare_process(void)
{
	struct rlimit files;

	query_memory_watch_json();
	/* SQLite's memory statistics are off, because they take a lock for each allocation. */
	sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
	/* Statement journals are small, so they stay in memory and need no temporary file. */
	sqlite3_config(SQLITE_CONFIG_STMTJRNL_SPILL, -1);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	return umask(027);
}

static void run_loop(struct daemon *daemon)
{
	struct event *watchdog = supervisor_ready(daemon->base);

	log_line("ready: sockets in %s, profiles in %s", daemon->config->runtime_dir,
		 daemon->database_path);
	event_base_dispatch(daemon->base);
	supervisor_notify("STOPPING=1");
	event_free_if_any(watchdog);
}

static int serve(struct program *program, struct problem *problem)
{
	struct daemon *daemon = &program->daemon;
	const struct config *config = daemon->config;
	struct fetcher *fetcher = NULL;
	struct http_server *http;
	struct ingest *ingest;
	int rc;

	if ((rc = directory_claim(config->state_dir, 0750, "state-dir", problem)) < 0)
		return rc;
	supervisor_extend_start(daemon->database_path);
	if ((rc = writer_start(config, daemon->database_path, files_expire, &daemon->writer,
			       problem)) < 0)
		return rc;
	if ((rc = symbolizer_start(daemon, &daemon->symbolizer, problem)) < 0)
		goto stop_writer;
	if ((rc = fetcher_start(daemon, &fetcher, problem)) < 0 ||
	    (config->upstream &&
	     (rc = forwarder_start(daemon, &daemon->forwarding, problem)) < 0) ||
	    (config->clickhouse && (rc = pusher_start(daemon, &daemon->pusher, problem)) < 0) ||
	    (rc = leak_watch_start(daemon, &daemon->leak_watch, problem)) < 0 ||
	    (rc = http_start(daemon, program->control.fd, &http, problem)) < 0)
		goto stop_sending;
	if (config->listen &&
	    (rc = tcp_server_start(daemon, http, &program->tcp_server, problem)) < 0)
		goto stop_http;
	if ((rc = ingest_start(daemon, program->ingest.fd, &ingest, problem)) < 0)
		goto stop_http;

	run_loop(daemon);
	listener_unlink(&program->ingest);
	rc = ingest_stop(ingest, problem);

stop_http:
	symbolizer_interrupt(daemon->symbolizer);
	http_stop(http);
	if (program->tcp_server)
		tcp_server_stop(program->tcp_server);
	program->tcp_server = NULL;
	/* A TLS stream with a deferred callback is freed only once that has run. */
	event_base_loop(daemon->base, EVLOOP_NONBLOCK);
stop_sending:
	fetcher_stop(fetcher);
	leak_watch_stop(daemon->leak_watch);
	if (daemon->forwarding)
		forwarder_stop(daemon->forwarding);
	if (daemon->pusher)
		pusher_stop(daemon->pusher);
	symbolizer_stop(daemon->symbolizer);
stop_writer:
	writer_stop(daemon->writer);
	clean_stop_note(daemon->database_path);
	return rc;
}

/*
 * The sockets come before the database, so that senders can queue while it is being opened.
 * The locks on both directories are held until the process ends.
 */
static int listen_and_serve(struct program *program, struct problem *problem)
{
	const char *directory = program->config.runtime_dir;
	int rc;

	if (!(listener_is_passed(INGEST_SOCKET) && listener_is_passed(CONTROL_SOCKET)) &&
	    (rc = directory_claim(directory, 0755, "runtime-dir", problem)) < 0)
		return rc;
	if ((rc = listener_open(&program->ingest, directory, INGEST_SOCKET, 0666, problem)) < 0)
		return rc;
	if ((rc = listener_open(&program->control, directory, CONTROL_SOCKET, 0660, problem)) ==
	    0) {
		rc = serve(program, problem);
		listener_close(&program->control);
	}
	listener_close(&program->ingest);
	return rc;
}

static int run(struct program *program, struct problem *problem)
{
	static const int signals[] = {SIGTERM, SIGINT, SIGHUP};
	struct event *events[COUNT_OF(signals)] = {0};
	const struct config *config = &program->config;
	struct daemon *daemon = &program->daemon;
	int rc = 0;

	prepare_process();
	*daemon = (struct daemon){.config = config, .started_ms = wall_ms()};
	path_format(daemon->database_path, "%s/profiles.db", config->state_dir);
	if (evthread_use_pthreads() < 0 || !(daemon->base = event_base_new()))
		return problem_set(problem, -ENOMEM, "cannot start the event loop");
	for (size_t i = 0; i < COUNT_OF(signals); i++)
		if (!(events[i] = evsignal_new(daemon->base, signals[i], on_signal, program)) ||
		    event_add(events[i], NULL) < 0)
			rc = problem_set(problem, -ENOMEM, "cannot watch for signals");
	if (rc == 0 && (rc = listen_and_serve(program, problem)) == 0)
		log_line("stopped");
	for (size_t i = 0; i < COUNT_OF(signals); i++)
		event_free_if_any(events[i]);
	event_base_free(daemon->base);
	return rc;
}

static int act(struct program *program, enum config_action action, struct problem *problem)
{
	const char *file = program->config.file;

	switch (action) {
	case CONFIG_HELP:
		config_print_help();
		return 0;
	case CONFIG_VERSION:
		puts("memprofd " MEMPROFD_VERSION);
		return 0;
	case CONFIG_CHECK:
		config_print(&program->config);
		fflush(stdout);
		log_line(file ? "%s is valid" : "there is no configuration file", file);
		return 0;
	default:
		return run(program, problem);
	}
}

int main(int argc, char **argv)
{
	struct program program = {.argc = argc, .argv = argv};
	struct problem problem;
	int action, status = EXIT_SUCCESS;

	if (strcmp(argv[0], CHILD_NAME) == 0)
		return child_main(argc, argv);
	if (strcmp(argv[0], PRIVATE_NAME) == 0)
		return private_main(argc, argv, prepare_process());
	action = config_read(&program.config, argc, argv, &problem);
	if (action < 0 || act(&program, (enum config_action)action, &problem) < 0) {
		log_problem(&problem);
		status = action == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
	}
	config_free(&program.config);
	return status;
}

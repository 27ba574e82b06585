#include <limits.h>
#include <spawn.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/ctl/commands/source_lines.h"
#include "client/ctl/link/control.h"
#include "client/ctl/link/gateway.h"
#include "proto/base/units.h"

#define SUFFIX ".html"

static const struct command_option options[] = {
	{"port", "N", "listen on this port (default: any free one)", 0},
	{"no-open", NULL, "only print the address; do not start a browser", 0},
	SOURCE_DIR_OPTION,
	{0},
};

/*
 * Any user can read a command's arguments, and the address holds the token. So the browser is given
 * a private file that redirects there. Sets `path` to that file, or to "".
 */
static void open_browser(const char *url, const char *query, char path[PATH_MAX])
{
	const char *directory = getenv("XDG_RUNTIME_DIR");
	char *arguments[] = {(char[]){"xdg-open"}, path, NULL};
	pid_t child;
	int fd;

	snprintf(path, PATH_MAX, "%s/memprofctl-XXXXXX" SUFFIX, directory ? directory : P_tmpdir);
	if ((fd = mkstemps(path, strlen(SUFFIX))) < 0) {
		path[0] = '\0';
		return;
	}
	dprintf(fd, "<meta http-equiv=\"refresh\" content=\"0; url=%s?%s\">\n", url, query);
	close(fd);
	if (posix_spawnp(&child, arguments[0], NULL, NULL, arguments, environ) != 0)
		warn("cannot start xdg-open; open the address yourself");
}

static json_t *answer_source(const char *query, const void *directory, struct problem *problem)
{
	json_t *shown, *source = NULL;

	if (source_lines_ask(query, directory, &shown, problem) == EXIT_DONE)
		source = json_incref(json_object_get(shown, "source"));
	json_decref(shown);
	return source;
}

static int run_web(struct invocation *invocation)
{
	const char *typed_port = invocation_option(invocation, "port"),
		   *query = buf_text(&invocation->query);
	char path[PATH_MAX] = "";
	struct gateway *gateway;
	struct problem problem;
	struct remote_reply page;
	int64_t port = 0;
	struct own_route source = {"/source", answer_source,
				   invocation_option(invocation, "source-dir")};
	bool answered;
	int status;

	if (typed_port && (!parse_count(typed_port, &port) || port > UINT16_MAX))
		return fail_usage(invocation->command, "'%s' is not a port from 0 to 65535",
				  typed_port);
	answered = control_get_promptly("/", &page, &problem);
	if (answered && page.status != 200)
		answered = !control_explain(&page, &problem);
	remote_reply_free(&page);
	if (!answered)
		return fail_with(EXIT_FAILED, &problem);
	if ((status = source_lines_prepare(invocation)) != EXIT_DONE)
		return status;
	if (gateway_open((uint16_t)port, source, &gateway, &problem) < 0)
		return fail_with(EXIT_FAILED, &problem);
	printf("%s%s%s\n", gateway_url(gateway), query[0] ? "?" : "", query);
	fflush(stdout);
	fputs("Open that address, and keep it to yourself: it holds the access token. Ctrl-C stops.\n",
	      stderr);
	if (!invocation_option(invocation, "no-open") &&
	    (getenv("DISPLAY") || getenv("WAYLAND_DISPLAY")))
		open_browser(gateway_url(gateway), query, path);
	gateway_serve(gateway);
	gateway_close(gateway);
	if (path[0])
		unlink(path);
	return EXIT_DONE;
}

COMMAND(web) = {
	.name = "web",
	.topic = TOPIC_ASK,
	.summary = "open the profiles in a browser",
	.description =
		"Serves the daemon's web page on 127.0.0.1 until it is stopped, prints its address "
		"and, on a desktop, opens it. The address holds a random token, without which other "
		"users and web sites get nothing. The filter sets what the page shows first.",
	.example = "memprofctl web --service api --since 1h",
	.takes = TAKES_FILTER | TAKES_KIND | TAKES_METRIC | TAKES_BASE,
	.options = options,
	.run = run_web,
};

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/ctl/installation.h"
#include "client/ctl/names.h"
#include "client/ctl/output.h"
#include "client/ctl/sockets.h"
#include "client/ctl/supervise.h"
#include "client/runtime/variables.h"

#define RUNTIME_LIBRARY "libmemprofd_rt.so"

static const struct command_option options[] = {
	{"service", "NAME", "file the profile under this name (default: the program's)", 0},
	{"label", "K=V", "attach a label; may be repeated", 0},
	{"sample", "BYTES|all",
	 "the mean distance between samples (default: 512KiB), or every allocation", 0},
	{"interval", "DUR", "the time between reports (default: 10s)", 0},
	{0},
};

static void put_escaped(struct buf *out, struct slice text)
{
	for (size_t i = 0; i < text.size; i++)
		buf_printf(out, strchr("\\,= ", text.data[i]) ? "\\%c" : "%c", text.data[i]);
}

static int set_names(const struct invocation *invocation)
{
	const char *service = invocation_option(invocation, "service");
	struct wire_hello hello = {0};
	struct buf labels = {0};
	int status = names_read(invocation, "default", &hello);

	if (status != EXIT_DONE)
		return status;
	if (service)
		setenv(SERVICE_VARIABLE, service, 1);
	for (size_t i = 0; i < hello.label_count; i++) {
		buf_put_text(&labels, i ? "," : "");
		put_escaped(&labels, hello.labels[i].key);
		buf_put_byte(&labels, '=');
		put_escaped(&labels, hello.labels[i].value);
	}
	if (hello.label_count)
		setenv(LABELS_VARIABLE, buf_text(&labels), 1);
	buf_free(&labels);
	return EXIT_DONE;
}

/* Checks the option, or else the variable that it stands for. */
static int set_checked(const struct invocation *invocation, const char *option,
		       const char *variable, bool (*parse)(const char *, int64_t *),
		       const char *forms)
{
	const char *given = invocation_option(invocation, option),
		   *value = given ? given : getenv(variable);
	struct problem problem;
	int64_t parsed;

	if (!given && (!value || !value[0]))
		return EXIT_DONE;
	if (parse(value, &parsed))
		return setenv(variable, value, 1) == 0 ? EXIT_DONE : fail("out of memory");
	problem_describe(&problem, "'%.200s' is not valid for %s", value,
			 given ? option : variable);
	problem_hint(&problem, "give %s", forms);
	return fail_with(EXIT_USAGE, &problem);
}

/* Ours comes first, so that an allocator which is preloaded too ends up underneath. */
static int preload_runtime(void)
{
	const char *others = getenv("LD_PRELOAD");
	struct problem problem;
	struct buf list = {0};
	char path[PATH_MAX];

	if (!installation_library(RUNTIME_LIBRARY, path, &problem))
		return fail_with(EXIT_FAILED, &problem);
	if (strpbrk(path, " :")) {
		problem_describe(&problem,
				 "LD_PRELOAD cannot hold %.400s, which has a space or a colon",
				 path);
		problem_hint(&problem, "install memprofd under another path");
		return fail_with(EXIT_FAILED, &problem);
	}
	buf_printf(&list, "%s%s%s", path, others && others[0] ? ":" : "", others ? others : "");
	setenv("LD_PRELOAD", buf_text(&list), 1);
	buf_free(&list);
	return EXIT_DONE;
}

/* The command may change its directory before it connects. */
static void pin_runtime_dir(void)
{
	const char *directory = getenv(RUNTIME_DIR_VARIABLE);
	char absolute[PATH_MAX];
	struct places places;

	if (directory && directory[0] != '/' && realpath(directory, absolute) &&
	    places_find(&places, absolute, INGEST_SOCKET))
		setenv(RUNTIME_DIR_VARIABLE, absolute, 1);
}

static bool look_for_daemon(void)
{
	struct problem problem;
	int fd = socket_connect(INGEST_SOCKET, SECOND_MS, &problem);

	if (fd >= 0)
		return close(fd) == 0;
	warn("the profile is lost unless a daemon starts before the program ends");
	fail_with(EXIT_FAILED, &problem);
	return false;
}

static int run_program(struct invocation *invocation)
{
	struct problem problem;
	bool had_daemon;
	int status;

	if (!invocation->operand_count)
		return fail_usage(invocation->command, "no command to run");
	if ((status = set_names(invocation)) ||
	    (status = set_checked(invocation, "sample", SAMPLE_VARIABLE, parse_sample,
				  SAMPLE_FORMS)) ||
	    (status = set_checked(invocation, "interval", INTERVAL_VARIABLE, parse_interval,
				  INTERVAL_FORMS)) ||
	    (status = preload_runtime()))
		return status;
	pin_runtime_dir();
	had_daemon = look_for_daemon();
	if ((status = supervise(invocation->operands)) < 0)
		return fail("cannot start %s: %s", invocation->operands[0], strerror(errno));
	if (socket_sync(&problem) < 0 && had_daemon)
		fail_with(EXIT_FAILED, &problem);
	return supervise_mimic(status);
}

COMMAND(run) = {
	.name = "run",
	.topic = TOPIC_COLLECT,
	.operands = "-- COMMAND [ARGUMENT]...",
	.summary = "run a program, and stream its heap profile to the daemon",
	.description =
		"Runs an unmodified program, and the programs that it starts, with the profiler\n"
		"preloaded. Passes on its exit status and signals. Ends once the daemon has\n"
		"stored the profile, so the next query sees it.",
	.example =
		"memprofctl run --service db --label env=test -- sqlite3 :memory: < workload.sql",
	.options = options,
	.operands_end_options = true,
	.run = run_program,
};

/* memprofctl: picks the command. */
#include <errno.h>
#include <locale.h>
#include <stdio.h>

#include "client/ctl/output.h"

/* The command that follows `previous`, which may be NULL, in the alphabet. */
static const struct command *next_command(const struct command *previous)
{
	const struct command *next = NULL;

	REGISTRY_FOREACH (commands, struct command, each)
		if ((!previous || strcmp(each->name, previous->name) > 0) &&
		    (!next || strcmp(each->name, next->name) < 0))
			next = each;
	return next;
}

static void print_help(FILE *out)
{
	static const char *const topics[] = {"Collect profiles", "Ask about them",
					     "Look after the daemon"};

	fputs("Usage: memprofctl COMMAND [OPTION]...\n\n"
	      "Profiles programs' heaps, and asks memprofd about them.\n",
	      out);
	for (size_t topic = 0; topic < COUNT_OF(topics); topic++) {
		fprintf(out, "\n%s:\n", topics[topic]);
		for (const struct command *each = NULL; (each = next_command(each));)
			if (each->topic == topic)
				fprintf(out, "  %-11s %s\n", each->name, each->summary);
	}
	fputs("\n'memprofctl COMMAND --help' explains each; --version prints the version.\n\n"
	      "Example:\n"
	      "  memprofd &\n"
	      "  memprofctl run --service db -- sqlite3 :memory: < workload.sql\n"
	      "  memprofctl query --service db\n",
	      out);
}

static int refuse_command(const char *name)
{
	struct problem problem;
	struct buf names = {0};

	for (const struct command *each = NULL; (each = next_command(each));)
		buf_printf(&names, "%s%s", names.size ? ", " : "", each->name);
	problem_describe(&problem, "unknown command '%s'", name);
	problem_hint(&problem, "the commands are %s", buf_text(&names));
	buf_free(&names);
	return fail_with(EXIT_USAGE, &problem);
}

static int dispatch(int argc, char **argv)
{
	char *help_for[] = {NULL, (char[]){"--help"}, NULL};

	if (!argc) {
		print_help(stderr);
		return EXIT_USAGE;
	}
	if (strcmp(argv[0], "help") == 0 && argc == 2) {
		help_for[0] = argv[1];
		argv = help_for;
	}
	if (strcmp(argv[0], "--help") == 0 || strcmp(argv[0], "-h") == 0 ||
	    strcmp(argv[0], "help") == 0) {
		print_help(stdout);
		return EXIT_DONE;
	}
	if (strcmp(argv[0], "--version") == 0) {
		puts("memprofctl " MEMPROFD_VERSION);
		return EXIT_DONE;
	}
	REGISTRY_FOREACH (commands, struct command, command)
		if (strcmp(argv[0], command->name) == 0)
			return command_invoke(command, argc, argv);
	return refuse_command(argv[0]);
}

int main(int argc, char **argv)
{
	int status;

	/* For the widths of characters. Output is UTF-8 whatever the locale. */
	setlocale(LC_CTYPE, "C.UTF-8");
	status = dispatch(argc - 1, argv + 1);
	if (fflush(stdout) != 0 || ferror(stdout))
		return fail("cannot write the output: %s", strerror(errno));
	return status;
}

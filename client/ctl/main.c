/* memprofctl: picks the command. */
#include <errno.h>
#include <locale.h>
#include <stdio.h>

#include "client/ctl/output.h"

static const struct command *const commands[] = {
	&command_run,	    &command_query,   &command_show,
	&command_processes, &command_symbols, &command_status,
};

static void print_help(FILE *out)
{
	fputs("Usage: memprofctl COMMAND [OPTION]...\n\n"
	      "Profiles programs' heaps, and asks memprofd about them.\n\nCommands:\n",
	      out);
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		fprintf(out, "  %-11s %s\n", commands[i]->name, commands[i]->summary);
	fputs("\n'memprofctl COMMAND --help' explains each; --version prints the version.\n\n"
	      "Example:\n  memprofd &\n  memprofctl run --service db -- sqlite3 :memory: < "
	      "workload.sql\n"
	      "  memprofctl query --service db\n",
	      out);
}

static int refuse_command(const char *name)
{
	struct problem problem;
	struct buf names = {0};

	for (size_t i = 0; i < COUNT_OF(commands); i++)
		buf_printf(&names, "%s%s", i ? ", " : "", commands[i]->name);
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
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		if (strcmp(argv[0], commands[i]->name) == 0)
			return command_invoke(commands[i], argc, argv);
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

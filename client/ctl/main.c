/* memprofctl: picks the command. */
#include <errno.h>
#include <locale.h>
#include <stdio.h>

#include "client/ctl/commands/help.h"
#include "client/ctl/link/private.h"
#include "client/ctl/print/output.h"

static int refuse_command(const char *name)
{
	struct problem problem;
	struct buf names = {0};

	for (const struct command *each = NULL; (each = command_after(each));)
		buf_printf(&names, "%s%s", names.size ? ", " : "", each->name);
	problem_describe(&problem, "unknown command '%s'", name);
	problem_hint(&problem, "the commands are %s", buf_text(&names));
	buf_free(&names);
	return fail_with(EXIT_USAGE, &problem);
}

/* How many words a server's option takes up at the start of `argv`; or 0. */
static int server_words(char **argv)
{
	for (const struct command_option *each = server_options; each->name; each++) {
		size_t size = strlen(each->name);

		if (strncmp(argv[0], "--", 2) == 0 && strncmp(argv[0] + 2, each->name, size) == 0)
			return argv[0][2 + size] == '=' ? 1 : argv[0][2 + size] ? 0 : 2;
	}
	return 0;
}

/* --server and its companions may also come before the command's name. */
static void move_command_first(int argc, char **argv)
{
	int at = 0;

	while (at < argc && server_words(argv + at))
		at += server_words(argv + at);
	if (at < argc) {
		char *command = argv[at];

		memmove(argv + 1, argv, (size_t)at * sizeof *argv);
		argv[0] = command;
	}
}

static int dispatch(int argc, char **argv)
{
	char *help_for[] = {NULL, (char[]){"--help"}, NULL};

	if (!argc) {
		help_print_commands(stderr);
		return EXIT_USAGE;
	}
	if (strcmp(argv[0], "help") == 0 && argc == 2) {
		help_for[0] = argv[1];
		argv = help_for;
	}
	if (strcmp(argv[0], "--help") == 0 || strcmp(argv[0], "-h") == 0 ||
	    strcmp(argv[0], "help") == 0) {
		help_print_commands(stdout);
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
	move_command_first(argc - 1, argv + 1);
	status = dispatch(argc - 1, argv + 1);
	private_discard();
	if (fflush(stdout) != 0 || ferror(stdout))
		return fail("cannot write the output: %s", strerror(errno));
	return status;
}

#include "client/ctl/inspect/libraries.h"

#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/base/machine.h"

/* The system's loader lists libraries without running any code. One that a file names might not. */
#define LOADER MACHINE_LOADER

/* Returns the process, or -1. */
static pid_t start_loader(const char *program, int output)
{
	posix_spawn_file_actions_t actions;
	char path[PATH_MAX];
	pid_t loader = -1;

	if (!realpath(program, path) || posix_spawn_file_actions_init(&actions))
		return -1;
	if (posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) ||
	    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0) ||
	    posix_spawn(&loader, LOADER, &actions, NULL, (char *[]){LOADER, "--list", path, NULL},
			environ))
		loader = -1;
	posix_spawn_file_actions_destroy(&actions);
	return loader;
}

void libraries_each(const char *program, void (*visit)(void *argument, const char *path),
		    void *argument)
{
	char line[2 * PATH_MAX];
	pid_t loader;
	int ends[2];
	FILE *list;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return;
	loader = start_loader(program, ends[1]);
	close(ends[1]);
	list = fdopen(ends[0], "r");
	/* A line is "NAME => PATH (ADDRESS)", or lacks the name. */
	while (list && fgets(line, sizeof line, list)) {
		char *arrow = strstr(line, " => "), *address = strrchr(line, '(');

		if (address && address > line) {
			address[-1] = '\0';
			visit(argument, arrow ? arrow + strlen(" => ") : line + strspn(line, "\t"));
		}
	}
	if (list)
		fclose(list);
	else
		close(ends[0]);
	if (loader > 0)
		waitpid(loader, NULL, 0);
}

/*
 * observe FILE [NAME=VALUE]... COMMAND...
 * Runs a command, and writes a line to FILE for each thread that it or a descendant starts, and for
 * the descriptors that each process has at its end. Exits with the command's status.
 */
#include <dirent.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "scenario.h"

static void print_name(FILE *out, pid_t thread)
{
	char path[64], name[32] = "";
	FILE *file;

	snprintf(path, sizeof path, "/proc/%d/comm", thread);
	REQUIRE((file = fopen(path, "r")) && fgets(name, sizeof name, file) && fclose(file) == 0);
	fprintf(out, "%.*s", (int)strcspn(name, "\n"), name);
}

static void print_descriptors(FILE *out, pid_t process)
{
	struct dirent *entry;
	char path[64];
	DIR *directory;

	snprintf(path, sizeof path, "/proc/%d/fd", process);
	REQUIRE(directory = opendir(path));
	print_name(out, process);
	fputs(" ends with descriptors", out);
	while ((entry = readdir(directory)))
		if (entry->d_name[0] != '.')
			fprintf(out, " %s", entry->d_name);
	fputs("\n", out);
	closedir(directory);
}

int main(int count, char **given)
{
	pid_t child, stopped;
	int status, result = 1;
	FILE *out;

	REQUIRE(count > 2 && (out = fopen(given[1], "we")) && (child = fork()) >= 0);
	if (!child) {
		for (given += 2; strchr(*given, '='); given++)
			putenv(*given);
		REQUIRE(ptrace(PTRACE_TRACEME, 0, 0, 0) == 0 && execvp(*given, given) == 0);
	}
	REQUIRE(waitpid(child, &status, 0) == child && WIFSTOPPED(status));
	ptrace(PTRACE_SETOPTIONS, child, 0,
	       PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC |
		       PTRACE_O_TRACEEXIT | PTRACE_O_EXITKILL);
	ptrace(PTRACE_CONT, child, 0, 0);
	while ((stopped = waitpid(-1, &status, __WALL)) > 0) {
		int event = status >> 16, signal = WSTOPSIG(status);

		if (!WIFSTOPPED(status)) {
			if (stopped == child)
				result = WIFEXITED(status) ? WEXITSTATUS(status)
							   : 128 + WTERMSIG(status);
			continue;
		}
		if (event == PTRACE_EVENT_CLONE)
			fputs("a thread starts\n", out);
		else if (event == PTRACE_EVENT_EXIT && tgkill(stopped, stopped, 0) == 0)
			print_descriptors(out, stopped);
		/* A new thread or process starts with a SIGSTOP that is only for the tracer. */
		ptrace(PTRACE_CONT, stopped, 0, event || signal == SIGSTOP ? 0 : signal);
	}
	return result;
}

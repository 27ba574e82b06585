/* forks exit|exec|idle COUNT: children that end at once, run `true`, or hold memory and wait. */
#include <sys/wait.h>

#include "../scenario.h"

/* The new program is not profiled, so that its start is not a part of the figure. */
static void exec_true(void)
{
	execle("/bin/true", "true", NULL, (char *[]){NULL});
	_exit(1);
}

/* Blocks this large are nearly always samples. */
static SITE void hold(int depth)
{
	used(malloc(4 << 20));
	if (depth > 1)
		hold(depth - 1);
	(void)opaque(0);
}

int main(int count, char **given)
{
	REQUIRE(count == 3);
	hold(1);
	for (long i = strtol(given[2], NULL, 10); i > 0; i--) {
		pid_t child = fork();
		int status;

		if (!child && strcmp(given[1], "exec") == 0)
			exec_true();
		if (!child && strcmp(given[1], "idle") == 0) {
			hold(10);
			reach("holding");
		}
		if (!child)
			_exit(0);
		if (strcmp(given[1], "idle") != 0)
			REQUIRE(waitpid(child, &status, 0) == child && status == 0);
	}
	while (wait(NULL) > 0)
		;
	return 0;
}

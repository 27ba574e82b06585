#include <stdio.h>

#include "client/ctl/commands/command.h"
#include "client/ctl/inspect/installation.h"
#include "counting_flags.h"
#include "proto/base/text.h"

/* Clang 19 needs the callbacks for its histograms, and later releases accept them. */
#define HISTOGRAM_FLAGS " -mllvm -memprof-histogram -mllvm -memprof-use-callbacks=true"

#define HINTS_LIBRARY "libmemprofd_hints.so"

static const struct command_option options[] = {
	{"compile", NULL, "print the flags for compiling", 0},
	{"link", NULL, "print the flags for linking a program or a shared library", 0},
	{"histogram", NULL, "with --compile: also count by 8-byte word (clang 19 or later)", 0},
	{"hints", NULL, "print the flags for linking a build that uses an exported profile", 0},
	{0},
};

static int print_flags(struct invocation *invocation)
{
	bool compile = invocation_option(invocation, "compile");
	bool link = invocation_option(invocation, "link");
	bool histogram = invocation_option(invocation, "histogram");
	bool hints = invocation_option(invocation, "hints");
	struct problem problem;
	char path[PATH_MAX];
	int size;

	if (hints == (compile || link))
		return fail_usage(invocation->command,
				  "give --compile, --link or both; or else --hints");
	link |= hints;
	if (link && !installation_library(hints ? HINTS_LIBRARY : RUNTIME_LIBRARY, path, &problem))
		return fail_with(EXIT_FAILED, &problem);
	if (link && strpbrk(path, " \t\n,:*?["))
		return fail("%s has a character that would split it in a compiler's flags; install "
			    "memprofd under another path",
			    path);
	if (compile)
		printf("%s%s%s", COUNTING_COMPILE_FLAGS, histogram ? HISTOGRAM_FLAGS : "",
		       link ? " " : "");
	if (link) {
		size = (int)(text_basename(path) - path) - 1;
		printf("-L%.*s -Wl,-rpath,%.*s %s", size, path, size, path,
		       hints ? "-lmemprofd_hints" : COUNTING_LINK_FLAGS);
	}
	printf("\n");
	return EXIT_DONE;
}

COMMAND(flags) = {
	.name = "flags",
	.topic = TOPIC_COLLECT,
	.reach = REACH_SENDS,
	.summary = "print clang's flags for a build with access counts, or with hints",
	.description =
		"Prints the flags with which clang 14 to 22 builds a program that counts the\n"
		"accesses to each block. Such a program streams its profile by itself. The\n"
		"pkg-config package memprofd_rt has the same flags. With --hints, it prints how\n"
		"to link the operators that a hinted build calls, as memprofd_hints does.",
	.example = "clang -O2 $(memprofctl flags --compile --link) -o api api.c",
	.options = options,
	.run = print_flags,
};

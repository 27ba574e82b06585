#include "client/ctl/inspect/installation.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base/text.h"

bool installation_library(const char *name, char out[PATH_MAX], struct problem *problem)
{
	/* As installed, and as in the build directory. */
	static const char *const directories[] = {BINDIR_TO_LIBDIR, "../lib"};
	char self[PATH_MAX] = "", candidate[2 * PATH_MAX];
	int size = realpath("/proc/self/exe", self) ? (int)(text_basename(self) - self) : 0;

	for (size_t i = 0; size && i < COUNT_OF(directories); i++) {
		snprintf(candidate, sizeof candidate, "%.*s%s/%s", size, self, directories[i],
			 name);
		if (realpath(candidate, out))
			return true;
	}
	problem_describe(problem, "cannot find %s in %.*s%s", name, MIN(size, 300), self,
			 directories[0]);
	problem_hint(problem, "install memprofd whole, with 'cmake --install'");
	return false;
}

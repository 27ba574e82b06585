// Loads a plug-in, makes its path useless in the way that is named, and only then calls it.
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	const char *how = argv[1], *path = argv[argc - 1];
	int memory = memfd_create("plugin", 0), failed = 0;
	char memory_path[32];
	void (*entry)(void);

	if (strcmp(how, "memfd") == 0) {
		sendfile(memory, open(path, O_RDONLY), NULL, INT_MAX);
		snprintf(memory_path, sizeof memory_path, "/proc/self/fd/%d", memory);
		path = memory_path;
	}
	entry = (void (*)(void))dlsym(dlopen(path, RTLD_NOW), "plugin_entry");
	close(memory);
	if (strcmp(how, "chdir") == 0)
		failed = chdir("/");
	else if (strcmp(how, "unlink") == 0)
		failed = unlink(path);
	else if (strcmp(how, "upgrade") == 0)
		failed = rename("next.so", path);
	else if (strcmp(how, "chroot") == 0)
		failed = chroot("jail") || chdir("/");
	entry();
	return failed;
}

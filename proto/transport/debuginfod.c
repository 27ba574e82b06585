#include "proto/transport/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <unistd.h>

#define LOADED(library, name) ((__typeof__(name) *)dlsym(library, #name))

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#else
#define __lsan_disable()
#define __lsan_enable()
#endif

/* The library is loaded only now, because it and its TLS would slow the start of every command. */
int debuginfod_download(const char *build_id, const char *source, char **cached)
{
	void *library = dlopen("libdebuginfod.so.1", RTLD_NOW | RTLD_LOCAL);
	debuginfod_client *client = library ? LOADED(library, debuginfod_begin)() : NULL;
	const unsigned char *id = (const unsigned char *)build_id;
	int fd;

	if (!client)
		return library ? -ENOMEM : -ELIBACC;
	/* Release 0.188 leaks the buffers of files that it reads. */
	__lsan_disable();
	fd = source ? LOADED(library, debuginfod_find_source)(client, id, 0, source, cached)
		    : LOADED(library, debuginfod_find_debuginfo)(client, id, 0, cached);
	__lsan_enable();
	LOADED(library, debuginfod_end)(client);
	if (fd < 0)
		return fd;
	close(fd);
	return 0;
}

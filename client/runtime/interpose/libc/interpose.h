/*
 * libmemprofd_rt_libc counts what libc's functions read and write for the program, by the same
 * rules as LLVM's runtime. Without it, a buffer that only strlen or write touches would look cold.
 */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>
#include <wchar.h>

#include "client/runtime/counting/shadow.h"

/* From glibc 2.43 on, these are also macros, which would garble our definitions. */
#undef memchr
#undef strchr
#undef strpbrk
#undef strrchr
#undef strstr

/* From glibc 2.38 on, most programs call this for strtol. It also takes 0b before a number. */
long __isoc23_strtol(const char *text, char **end, int base);

/* clang-format off */
#define PASSED_ON(X) \
	X(memmove) X(memset) X(memcmp) X(memchr) X(memrchr) X(memmem) X(mlockall) \
	X(strlen) X(strnlen) X(wcslen) X(strcmp) X(strncmp) X(strcasecmp) X(strncasecmp) \
	X(strchr) X(strchrnul) X(strrchr) X(strstr) X(strcasestr) X(strspn) X(strcspn) X(strpbrk) \
	X(strcpy) X(strncpy) X(strcat) X(strncat) X(strtol) \
	X(read) X(pread) X(readv) X(preadv) X(write) X(pwrite) X(writev) X(pwritev) \
	X(recv) X(recvfrom) X(recvmsg) X(send) X(sendto) X(sendmsg) \
	X(fread) X(fwrite) X(fgets) X(fputs) X(puts) X(getdelim) \
	X(vfprintf) X(vsprintf) X(vsnprintf) X(vasprintf)
/* clang-format on */

struct libc_functions {
#define X(name) __typeof__(name) *name;
	PASSED_ON(X)
#undef X
	__typeof__(strtol) *__isoc23_strtol;
};

extern struct libc_functions libc HIDDEN;

/* Looks up all the functions at start-up, since dlsym is not safe in a signal handler or after
 * vfork. */
void libc_resolve(void);

/* A call can come before our constructor, from an indirect function's resolver. */
#define NEXT(name) (LIKELY(libc.name) ? libc.name : (libc_resolve(), libc.name))

static ALWAYS_INLINE void count_string(const char *text)
{
	count_range(text, NEXT(strlen)(text) + 1);
}

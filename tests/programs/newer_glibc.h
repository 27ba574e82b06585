/*
 * For -include: makes Debian 12's headers act like newer ones. From glibc 2.38 on, strtol and
 * strtoll stand for other symbols. From 2.43 on, the searching functions are macros that keep
 * const.
 */
#define strtol plain_strtol
#define strtoll plain_strtoll
#include <features.h>
#undef __USE_EXTERN_INLINES
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#undef strtol
#undef strtoll

long strtol(const char *text, char **end, int base) __asm__("__isoc23_strtol");
long long strtoll(const char *text, char **end, int base) __asm__("__isoc23_strtoll");

#if !__GLIBC_PREREQ(2, 43)
#define KEEPING_CONST(pointer, type, call) \
	_Generic(1 ? (pointer) : (void *)1, const void * : (const type *)(call), default : (call))
#define memchr(in, byte, size) KEEPING_CONST(in, void, memchr(in, byte, size))
#define strchr(in, character) KEEPING_CONST(in, char, strchr(in, character))
#define strrchr(in, character) KEEPING_CONST(in, char, strrchr(in, character))
#define strpbrk(in, characters) KEEPING_CONST(in, char, strpbrk(in, characters))
#define strstr(in, text) KEEPING_CONST(in, char, strstr(in, text))
#define bsearch(key, in, ...) KEEPING_CONST(in, void, bsearch(key, in, __VA_ARGS__))
#endif

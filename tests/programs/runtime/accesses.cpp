// Touches blocks in every way that counts.
#include <cstdint>
#include <fcntl.h>
#include <map>
#include <string>
#include <sys/socket.h>
#include <sys/uio.h>
#include <vector>

#include "scenario.h"

extern "C" int touch_in_library(int times);

static const char sentence[] = "the quick brown fox jumps over the lazy dog, twice over";
static int sockets[2];
static FILE *scratch;

// LLVM's blocks follow a header of 32 bytes, so using only the middle keeps neighbours apart. None
// is freed before the end, since LLVM lets a block inherit counts from its memory's last user.
static std::vector<char *> blocks;

#define USE(name, statements)                                              \
	extern "C" SITE void use_##name()                                  \
	{                                                                  \
		char *block = (char *)used(malloc(640)), *p = block + 128; \
		const char *text = (const char *)used((void *)sentence);   \
		for (size_t i = 0; i < sizeof sentence; i++)               \
			((volatile char *)p)[i] = text[i];                 \
		blocks.push_back(block);                                   \
		for (size_t i = 0; i < opaque(3); i++) {                   \
			statements;                                        \
			used(p);                                           \
		}                                                          \
	}                                                                  \
	__attribute__((constructor(200))) static void list_##name()        \
	{                                                                  \
		sites[site_count++] = use_##name;                          \
	}

static void (*sites[64])();
static size_t site_count;

#define KEEP(value) opaque((size_t)(value))
#define TEXT(literal) ((const char *)used((void *)(literal)))

USE(nothing, (void)0)
USE(loads, KEEP(((volatile long *)p)[i] + ((volatile char *)p)[200]))
USE(copy, memcpy(p + 100, p, opaque(41)))
USE(move, memmove(p + 1, p, opaque(100)))
USE(fill, memset(p, 0, opaque(300)))
USE(memcmp, KEEP(memcmp(p, TEXT("the quick brown cat jumps over"), opaque(30))))
USE(memchr, KEEP(memchr(p, 'z', opaque(50))))
USE(memrchr, KEEP(memrchr(p, 'z', opaque(50))))
USE(memmem, KEEP(memmem(p, opaque(50), TEXT("fox"), 3)))
USE(strlen, KEEP(strlen(p)))
USE(strnlen, KEEP(strnlen(p, opaque(20))))
USE(strcmp, KEEP(strcmp(p, text)); KEEP(strcmp(p, TEXT("the quick red"))))
USE(strncmp, KEEP(strncmp(p, text, opaque(17))))
USE(strcasecmp, KEEP(strcasecmp(p, TEXT("THE QUICK BROWN CAT"))))
USE(strchr, KEEP(strchr(p, (int)opaque('j'))); KEEP(strchr(p, (int)opaque('!'))))
USE(strrchr, KEEP(strrchr(p, (int)opaque('q'))))
USE(strstr, KEEP(strstr(p, TEXT("lazy"))))
USE(strspn, KEEP(strspn(p, TEXT("the quick")) + strcspn(p, TEXT("z"))))
USE(strpbrk, KEEP(strpbrk(p, TEXT("xz"))))
USE(strcpy, strcpy(p + 100, TEXT(p)))
USE(strncpy, strncpy(p + 100, p, opaque(80)))
USE(strcat, strcat(p, text))
USE(strncat, strncat(p, text, opaque(20)))

extern "C" SITE char *make_copy(const char *text)
{
	return (char *)used(strdup(text));
}

USE(strdup, blocks.push_back(make_copy(p)))
USE(snprintf, snprintf(p + 100, 200, TEXT("%5d %.2f %s"), 1, 2.0, p))
USE(fprintf, fprintf(scratch, TEXT("%ld %s"), 1L, p))
USE(write_read, KEEP(write(sockets[0], p, 50)); KEEP(read(sockets[1], p + 100, 200)))
USE(send_recv, send(sockets[0], p, 50, 0); recv(sockets[1], p + 100, 200, 0))
USE(vector_io, iovec part; part.iov_base = p; part.iov_len = 30; KEEP(writev(sockets[0], &part, 1));
    KEEP(readv(sockets[1], &part, 1)))
USE(stream_io, rewind(scratch); fwrite(p, 10, 5, scratch); rewind(scratch);
    KEEP(fread(p + 100, 5, 10, scratch)))
USE(fputs_fgets, rewind(scratch); fputs(p, scratch); rewind(scratch);
    KEEP(fgets(p + 100, 30, scratch)))

extern "C" SITE void use_calloc_and_realloc()
{
	char *block = (char *)used(calloc(10, 100));

	((volatile char *)block)[500] = 1;
	block = (char *)used(realloc(block, 300000));
	((volatile char *)block)[200000] = 1;
	((volatile char *)block)[200001] = 1;
	blocks.push_back(block);
}

// Small neighbours, whose counts LLVM's runtime mixes.
extern "C" SITE char *make_idle()
{
	return (char *)used(malloc(32));
}

extern "C" SITE char *make_busy()
{
	return (char *)used(malloc(32));
}

extern "C" SITE void fill_containers()
{
	std::map<int, std::string> map;

	for (int i = 0; i < 100; i++)
		map[i % 40].append(sentence);
}

int main()
{
	blocks.reserve(1000);
	REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0 && (scratch = tmpfile()));
	for (size_t i = 0; i < site_count; i++)
		sites[i]();
	use_calloc_and_realloc();
	touch_in_library(25);
	for (size_t i = 0; i < opaque(50); i++) {
		char *idle = make_idle(), *busy = make_busy();

		for (size_t j = 0; j < opaque(100); j++)
			*(volatile char *)busy = 1;
		blocks.push_back(idle);
		blocks.push_back(busy);
	}
	fill_containers();
	for (char *block : blocks)
		free(block);
}

/*
 * Only the bytes that a call transferred are counted. A failed call may have had invalid buffers.
 */
#include "client/runtime/interpose/libc/interpose.h"

static ssize_t count_moved(const void *buffer, size_t room, ssize_t moved)
{
	if (moved > 0)
		count_range(buffer, MIN((size_t)moved, room));
	return moved;
}

static ssize_t count_vector(const struct iovec *parts, size_t count, ssize_t moved)
{
	size_t left = (size_t)moved;

	if (moved <= 0)
		return moved;
	count_range(parts, count * sizeof *parts);
	for (size_t i = 0; i < count && left; i++) {
		size_t size = MIN(parts[i].iov_len, left);

		count_range(parts[i].iov_base, size);
		left -= size;
	}
	return moved;
}

static ssize_t count_message(const struct msghdr *message, ssize_t moved)
{
	return moved > 0 ? count_vector(message->msg_iov, message->msg_iovlen, moved) : moved;
}

EXPORT ssize_t read(int fd, void *buffer, size_t size)
{
	return count_moved(buffer, size, NEXT(read)(fd, buffer, size));
}

EXPORT ssize_t pread(int fd, void *buffer, size_t size, off_t offset)
{
	return count_moved(buffer, size, NEXT(pread)(fd, buffer, size, offset));
}

EXPORT ssize_t readv(int fd, const struct iovec *parts, int count)
{
	return count_vector(parts, (size_t)count, NEXT(readv)(fd, parts, count));
}

EXPORT ssize_t preadv(int fd, const struct iovec *parts, int count, off_t offset)
{
	return count_vector(parts, (size_t)count, NEXT(preadv)(fd, parts, count, offset));
}

EXPORT ssize_t write(int fd, const void *buffer, size_t size)
{
	return count_moved(buffer, size, NEXT(write)(fd, buffer, size));
}

EXPORT ssize_t pwrite(int fd, const void *buffer, size_t size, off_t offset)
{
	return count_moved(buffer, size, NEXT(pwrite)(fd, buffer, size, offset));
}

EXPORT ssize_t writev(int fd, const struct iovec *parts, int count)
{
	return count_vector(parts, (size_t)count, NEXT(writev)(fd, parts, count));
}

EXPORT ssize_t pwritev(int fd, const struct iovec *parts, int count, off_t offset)
{
	return count_vector(parts, (size_t)count, NEXT(pwritev)(fd, parts, count, offset));
}

EXPORT __typeof__(pread64) pread64 __attribute__((alias("pread")));
EXPORT __typeof__(preadv64) preadv64 __attribute__((alias("preadv")));
EXPORT __typeof__(pwrite64) pwrite64 __attribute__((alias("pwrite")));
EXPORT __typeof__(pwritev64) pwritev64 __attribute__((alias("pwritev")));

EXPORT ssize_t recv(int fd, void *buffer, size_t size, int flags)
{
	return count_moved(buffer, size, NEXT(recv)(fd, buffer, size, flags));
}

EXPORT ssize_t recvfrom(int fd, void *buffer, size_t size, int flags, __SOCKADDR_ARG from,
			socklen_t *from_size)
{
	return count_moved(buffer, size, NEXT(recvfrom)(fd, buffer, size, flags, from, from_size));
}

EXPORT ssize_t recvmsg(int fd, struct msghdr *message, int flags)
{
	return count_message(message, NEXT(recvmsg)(fd, message, flags));
}

EXPORT ssize_t send(int fd, const void *buffer, size_t size, int flags)
{
	return count_moved(buffer, size, NEXT(send)(fd, buffer, size, flags));
}

EXPORT ssize_t sendto(int fd, const void *buffer, size_t size, int flags, __CONST_SOCKADDR_ARG to,
		      socklen_t to_size)
{
	return count_moved(buffer, size, NEXT(sendto)(fd, buffer, size, flags, to, to_size));
}

EXPORT ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
	return count_message(message, NEXT(sendmsg)(fd, message, flags));
}

EXPORT size_t fread(void *buffer, size_t size, size_t count, FILE *file)
{
	count = NEXT(fread)(buffer, size, count, file);
	count_range(buffer, size * count);
	return count;
}

EXPORT size_t fwrite(const void *buffer, size_t size, size_t count, FILE *file)
{
	count = NEXT(fwrite)(buffer, size, count, file);
	count_range(buffer, size * count);
	return count;
}

EXPORT char *fgets(char *line, int size, FILE *file)
{
	if ((line = NEXT(fgets)(line, size, file)))
		count_string(line);
	return line;
}

EXPORT int fputs(const char *text, FILE *file)
{
	count_string(text);
	return NEXT(fputs)(text, file);
}

EXPORT int puts(const char *text)
{
	count_string(text);
	return NEXT(puts)(text);
}

EXPORT ssize_t getdelim(char **line, size_t *room, int end, FILE *file)
{
	ssize_t size = NEXT(getdelim)(line, room, end, file);

	if (size > 0)
		count_range(*line, (size_t)size + 1);
	return size;
}

/* glibc's header turns getline into the first of these when it optimizes. */
EXPORT __typeof__(getdelim) __getdelim __attribute__((alias("getdelim")));

EXPORT ssize_t getline(char **line, size_t *room, FILE *file)
{
	return getdelim(line, room, '\n', file);
}

// Blocks with known use, interleaved so that no page of the allocator's is idle. It keeps using
// them until its input ends. Its argument names what it does first.
#include <fcntl.h>
#include <linux/io_uring.h>
#include <malloc.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <string_view>

constexpr int COUNT = 400;
constexpr size_t SIZE = 500, MIB = 1 << 20;

static char *volatile latest;

#define SITE(name)                                                   \
	extern "C" __attribute__((noinline)) char *name(size_t size) \
	{                                                            \
		latest = new char[size];                             \
		return latest;                                       \
	}

SITE(make_read)
SITE(make_written)
SITE(make_for_kernel)
SITE(make_tenth)
SITE(make_cold)
SITE(make_large)
SITE(make_many)

static void check(bool holds)
{
	if (!holds)
		abort();
}

static void pin_a_buffer()
{
	static char buffer[4096];
	io_uring_params parameters = {};
	iovec range = {buffer, sizeof buffer};
	long ring = syscall(SYS_io_uring_setup, 1, &parameters);

	check(syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS, &range, 1) == 0);
}

static void wait_for_end()
{
	pollfd input = {0, POLLIN, 0};

	poll(&input, 1, -1);
}

int main(int argc, char **argv)
{
	static char *(*const sites[])(size_t) = {make_read, make_written, make_for_kernel,
						 make_tenth, make_cold};
	static char *blocks[5][COUNT];
	std::string_view first = argc > 1 ? argv[1] : "";
	int zero = open("/dev/zero", O_RDONLY);
	pollfd input = {0, POLLIN, 0};

	for (int i = 0; i < COUNT; i++)
		for (int site = 0; site < 5; site++)
			memset(blocks[site][i] = sites[site](SIZE), 'a', SIZE);
	memset(make_large(100 * MIB), 'a', 60 * MIB);
	for (int i = 0; first == "many" && i < 100000; i++)
		make_many(100)[0] = 1;
	if (first == "pin")
		pin_a_buffer();
	for (int i = 0; first == "lock" && i < COUNT; i++)
		check(mlock(blocks[4][i], SIZE) == 0);
	if (first == "fork" && fork() == 0) {
		memset(blocks[0][0], 'c', SIZE);
		wait_for_end();
		_exit(0);
	}
	while (poll(&input, 1, 20) == 0) {
		for (int i = 0; i < COUNT; i++) {
			check(*(volatile char *)blocks[0][i] == 'a');
			*(volatile char *)blocks[1][i] = 'b';
			check(read(zero, blocks[2][i], 1) == 1);
			check(i % 10 || *(volatile char *)blocks[3][i] == 'a');
		}
	}
	for (auto &site : blocks) {
		for (char *block : site) {
			check(malloc_usable_size(block) >= SIZE && malloc_usable_size(block) < 600);
			check(block[SIZE - 1] == 'a');
			delete[] block;
		}
	}
	return 0;
}

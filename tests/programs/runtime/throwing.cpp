// Exceptions in several threads, through operator new too.
#include <atomic>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "scenario.h"

static std::atomic<int> caught, handled;

extern "C" SITE void throw_from(int depth)
{
	std::vector<char> unwound(100);

	if (!depth)
		throw std::runtime_error(std::string(50, 'x'));
	throw_from(depth - 1);
	used(unwound.data());
}

static void throw_many()
{
	for (int i = 0; i < 250; i++) {
		try {
			throw_from(3);
		} catch (const std::runtime_error &error) {
			caught += strlen(error.what()) == 50;
		}
	}
}

#ifdef OWN_OPERATORS
static std::atomic<long> own_calls;

void *operator new(size_t size)
{
	own_calls++;
	if (void *block = malloc(size))
		return block;
	throw std::bad_alloc();
}

void operator delete(void *block) noexcept
{
	free(block);
}
#endif

int main()
{
	std::thread threads[] = {std::thread(throw_many), std::thread(throw_many),
				 std::thread(throw_many), std::thread(throw_many)};

	for (auto &thread : threads)
		thread.join();
	std::set_new_handler([] {
		if (++handled == 3)
			std::set_new_handler(nullptr);
	});
	try {
		used(operator new[](opaque(1UL << 62)));
	} catch (const std::bad_alloc &) {
		printf("%d caught, %d handled\n", caught.load(), handled.load());
	}
#ifdef OWN_OPERATORS
	printf("%ld calls of our own operator\n", own_calls.load());
#endif
}

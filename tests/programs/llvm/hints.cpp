// Pairs of a cold and a busy `new`: on their own, inlined, and behind one wrapper.
#include <cstddef>

constexpr std::size_t kSize = 1 << 16;

static inline __attribute__((always_inline)) char *inlined_buffer()
{
	return new char[kSize + 1];
}

__attribute__((noinline)) char *cold_buffer()
{
	return new char[kSize + 2];
}

__attribute__((noinline)) char *busy_buffer()
{
	return new char[kSize + 3];
}

__attribute__((noinline)) char *cold_inlined()
{
	return inlined_buffer();
}

__attribute__((noinline)) char *busy_inlined()
{
	return inlined_buffer();
}

__attribute__((noinline)) char *wrapper()
{
	return new char[kSize + 4];
}

__attribute__((noinline)) char *cold_wrapped()
{
	return wrapper();
}

__attribute__((noinline)) char *busy_wrapped()
{
	return wrapper();
}

static void use(volatile char *buffer)
{
	for (std::size_t i = 0; i < 20 * kSize; i++)
		buffer[i % kSize] = 1;
}

int main()
{
	char *volatile cold[] = {cold_buffer(), cold_inlined(), cold_wrapped()};
	char *volatile busy[] = {busy_buffer(), busy_inlined(), busy_wrapped()};

	for (char *buffer : busy) {
		use(buffer);
		delete[] buffer;
	}
	for (char *buffer : cold)
		delete[] buffer;
}

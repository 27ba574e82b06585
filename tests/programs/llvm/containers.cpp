// Two maps and two arrays, of which one each is never read. It runs until its input ends.
#include <poll.h>

#include <cstdint>
#include <cstdio>
#include <map>
#include <set>

using Table = std::map<long, long>;

enum {
	COUNT = 1000
};

__attribute__((noinline)) static void add_archived(Table &table, long key)
{
	table[key] = key;
}

__attribute__((noinline)) static void add_busy(Table &table, long key)
{
	table[key] = -key;
}

__attribute__((noinline)) static char *cold_buffer()
{
	return new char[100]();
}

__attribute__((noinline)) static char *busy_buffer()
{
	return new char[200]();
}

int main()
{
	static char *volatile cold[COUNT], *volatile busy[COUNT];
	std::set<uintptr_t> cold_pages;
	pollfd input = {0, POLLIN, 0};
	Table archive, in_use;
	int shared = 0;

	for (long i = 0; i < COUNT; i++) {
		add_archived(archive, i);
		add_busy(in_use, i);
		cold[i] = cold_buffer();
		busy[i] = busy_buffer();
	}
	while (poll(&input, 1, 20) == 0)
		for (auto &entry : in_use)
			entry.second += ++*(volatile char *)busy[entry.first];
	for (char *block : cold)
		cold_pages.insert((uintptr_t)block / 4096);
	for (int i = 0; i < COUNT; i++) {
		shared += (int)cold_pages.count((uintptr_t)busy[i] / 4096);
		delete[] cold[i];
		delete[] busy[i];
	}
	printf("%d busy blocks share a page with a cold one\n", shared);
	return 0;
}

// Has its allocator write a dump after each of several rounds. Usage: heap ROUNDS [fork | FILE].
// With FILE, each dump is written there, as a sample of the heap in tcmalloc's case.
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>
#include <sys/wait.h>
#include <unistd.h>

#ifdef JEMALLOC
#include <jemalloc/jemalloc.h>
#else
#include <gperftools/heap-profiler.h>
#include <gperftools/malloc_extension.h>
#endif

#define SITE extern "C" __attribute__((noinline))

static void *volatile kept;

SITE void leak_small()
{
	for (int i = 0; i < 20000; i++)
		kept = malloc(256);
}

SITE void leak_large()
{
	for (int i = 0; i < 3; i++)
		kept = new char[4 << 20];
}

SITE void churn()
{
	for (int i = 0; i < 8000; i++) {
		kept = malloc(4096);
		free(kept);
	}
}

SITE void *hold_at_first()
{
	return kept = malloc(8 << 20);
}

static void dump(const char *path)
{
#ifdef JEMALLOC
	if (mallctl("prof.dump", nullptr, nullptr, path ? &path : nullptr, path ? sizeof path : 0))
		abort();
#else
	std::string sample;

	if (!path) {
		HeapProfilerDump("round");
		return;
	}
	MallocExtension::instance()->GetHeapSample(&sample);
	std::ofstream(path) << sample;
#endif
}

int main(int argc, char **argv)
{
	bool forks = argc > 2 && strcmp(argv[2], "fork") == 0;
	long rounds = strtol(argv[1], nullptr, 10);

	if (forks && fork())
		wait(nullptr);
	void *held = hold_at_first();

	for (long round = 0; round < rounds; round++) {
		leak_small();
		leak_large();
		churn();
		dump(argc > 2 && !forks ? argv[2] : nullptr);
		free(held);
		held = nullptr;
	}
	_exit(0);
}

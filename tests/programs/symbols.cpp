// Allocates 12,345 bytes within an inlined function; with an argument, also within that plugin.
#include <cstdlib>
#include <dlfcn.h>

namespace shop
{
void *volatile kept;

static inline __attribute__((always_inline)) void *reserve(std::size_t size)
{
	return std::malloc(size);
}

template <typename Item> __attribute__((noinline)) void stock(Item count)
{
	kept = reserve(count);
	std::free(kept);
}
} // namespace shop

#ifdef PLUGIN
extern "C" void plugin_entry()
{
	shop::kept = std::malloc(777);
}
#else
int main(int argc, char **argv)
{
	shop::stock(12344 + (argc > 0));
	for (int i = 1; i < argc; i++) {
		void *plugin = dlopen(argv[i], RTLD_NOW);

		reinterpret_cast<void (*)()>(dlsym(plugin, "plugin_entry"))();
		dlclose(plugin);
	}
}
#endif

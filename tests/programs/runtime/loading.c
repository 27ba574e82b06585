/* Programs that find allocation functions, or code that calls them, through the loader. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "scenario.h"

void free_sized(void *, size_t) __attribute__((weak));
void free_aligned_sized(void *, size_t, size_t) __attribute__((weak));
void sdallocx(void *, size_t, int) __attribute__((weak));
void *mi_malloc(size_t) __attribute__((weak));

static SITE void *make_passing(size_t size)
{
	return used(aligned_alloc(16, size));
}

static void probe(void)
{
	static const char *const names[] = {"free_sized", "mallocx", "tc_malloc", "mi_free",
					    "_Znwm"};

	printf("%d %d %d\n", !!free_sized, !!sdallocx, !!mi_malloc);
	for (size_t i = 0; i < COUNT_OF(names); i++)
		printf("%s %d\n", names[i], !!dlsym(RTLD_DEFAULT, names[i]));
}

/* A child frees the last blocks, which it has inherited and does not track. */
static void free_with_sizes(void)
{
	void *inherited = malloc(80);
	int status;

	for (size_t i = opaque(5000); i; i--) {
		free_sized(make_passing(80), 80);
		free_aligned_sized(make_passing(80), 16, 80);
	}
	if (!fork()) {
		free_sized(inherited, 80);
		_exit(0);
	}
	REQUIRE(wait(&status) > 0 && status == 0);
}

static void *open_library(int flags)
{
	void *library = dlopen(arguments[0], flags);

	REQUIRE(library);
	return library;
}

static SITE void make_by_handle(void *library)
{
	used(((void *(*)(size_t))dlsym(library, "malloc"))(5000));
}

/* Blocks cross between the program and a plug-in that binds to its own libraries first. */
static void bind_deeply(void)
{
	void *plugin = open_library(RTLD_DEEPBIND | (arguments[1] ? RTLD_NOW : RTLD_LAZY));
	void (*consume)(void *) = dlsym(plugin, "consume");
	void *(*produce)(void) = dlsym(plugin, "produce");

	for (size_t i = opaque(100); i; i--) {
		consume(make_passing(4000));
		free(produce());
	}
	make_by_handle(plugin);
}

static void work(void)
{
	for (size_t i = opaque(3); i; i--) {
		void *plugin = open_library(RTLD_LAZY);

		((void (*)(void))dlsym(plugin, "work"))();
		dlclose(plugin);
	}
}

/* Each further argument is a plug-in. It is moved to the path in the first, and loaded from there
 * 2,500 times. */
static void reload(void)
{
	for (char **file = arguments + 1; *file; file++) {
		REQUIRE(rename(*file, arguments[0]) == 0);
		for (int i = 0; i < 2500; i++) {
			void *plugin = open_library(RTLD_LAZY);

			((void (*)(void))dlsym(plugin, "touch"))();
			dlclose(plugin);
		}
	}
}

/* The name is found only through this program's RUNPATH. */
static void open_namespace(void)
{
	REQUIRE(dlmopen(strtol(arguments[1], NULL, 10), arguments[0], RTLD_NOW));
}

static volatile sig_atomic_t handled;

static SITE void make_in_handler(int number UNUSED)
{
	free(used(malloc(500)));
	handled++;
}

/* The two sizes differ, so glibc's own thread cache survives being interrupted. */
static void allocate_in_handler(void)
{
	struct itimerval soon = {.it_value = {0, 100}};

	make_in_handler(0);
	free(used(malloc(50)));
	signal(SIGALRM, make_in_handler);
	for (int seen = handled; seen < 300; seen++) {
		setitimer(ITIMER_REAL, &soon, NULL);
		while (handled == seen)
			free(used(malloc(50)));
	}
	printf("%d\n", handled);
}

static SITE void make_early(int count, char **given)
{
	if (count > 1 && strcmp(given[1], "allocate_early") == 0)
		used(malloc(1234));
}

__attribute__((section(".preinit_array"), used)) static void (*early)(int, char **) = make_early;

static void allocate_early(void)
{
}

MAIN_OF(SCENARIO(probe), SCENARIO(free_with_sizes), SCENARIO(bind_deeply), SCENARIO(work),
	SCENARIO(reload), SCENARIO(open_namespace), SCENARIO(allocate_in_handler),
	SCENARIO(allocate_early))

/* cache_job ENTRIES [wait]: fills a cache, with some churn beside it, and leaks 3,000 bytes. */
#include <stdlib.h>
#include <unistd.h>

static void *volatile kept;

__attribute__((noinline)) static void **add_entry(void **next)
{
	void **entry = malloc(2000);

	*entry = next;
	return entry;
}

__attribute__((noinline)) static void parse_line(void)
{
	kept = malloc(500);
	free(kept);
}

__attribute__((noinline)) static void lose_config(void)
{
	kept = malloc(3000);
}

int main(int argc, char **argv)
{
	void **cache = NULL;

	lose_config();
	for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
		parse_line();
		cache = add_entry(cache);
	}
	if (argc > 2 && write(STDOUT_FILENO, "full\n", 5) > 0)
		pause();
	while (cache) {
		void **next = *cache;

		free(cache);
		cache = next;
	}
	return 0;
}

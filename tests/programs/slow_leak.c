/*
 * A server with heavy churn, a cache that fills up, and a slow leak. It runs until its input ends.
 */
#include <poll.h>
#include <stdlib.h>

#define CACHE_ENTRIES 40
#define MOST_REQUESTS 64

static void *volatile cache[CACHE_ENTRIES], *volatile requests[MOST_REQUESTS], *volatile lost;

__attribute__((noinline)) static void handle_requests(size_t count)
{
	for (size_t i = 0; i < MOST_REQUESTS; i++) {
		free(requests[i]);
		requests[i] = i < count ? malloc(100000) : NULL;
	}
}

__attribute__((noinline)) static void cache_page(size_t key)
{
	free(cache[key % CACHE_ENTRIES]);
	cache[key % CACHE_ENTRIES] = malloc(500000);
}

__attribute__((noinline)) static void log_session(void)
{
	lost = malloc(100);
}

int main(void)
{
	struct pollfd input = {0, POLLIN, 0};
	unsigned random = 1;

	for (size_t tick = 0; poll(&input, 1, 5) == 0; tick++) {
		random = random * 1103515245 + 12345;
		handle_requests((random >> 16) % MOST_REQUESTS);
		cache_page(tick);
		log_session();
	}
	return 0;
}

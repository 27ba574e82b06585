/* Preloaded, it turns off glibc's shortcuts for a single thread, as any second thread does. */
#include <pthread.h>
#include <unistd.h>

static void *idle(void *unused)
{
	for (;;)
		pause();
	return unused;
}

__attribute__((constructor)) static void start(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, idle, NULL);
}

/* What programs do that a profiler could disturb. Each scenario makes 10 blocks in make_marked. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "scenario.h"

#define NOBODY 65534

static SITE void make_marked(size_t count)
{
	while (opaque(count--))
		free(used(malloc(4000)));
}

static void wait_for_success(pid_t child)
{
	int status;

	REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

static void *allocate_forever(void *unused UNUSED)
{
	for (size_t size = 1;; size = size * 3 % 70001)
		free(used(realloc(used(malloc(size)), size / 2 + 1)));
	return NULL;
}

static void start_thread(void *(*function)(void *), pthread_t *thread)
{
	REQUIRE(pthread_create(thread ? thread : &(pthread_t){0}, NULL, function, NULL) == 0);
}

static void mark(void)
{
	make_marked(strtoul(arguments[0], NULL, 10));
}

static void exit_with_status(void)
{
	make_marked(10);
	printf("buffered\n");
	exit(3);
}

static void exit_at_once(void)
{
	make_marked(10);
	printf("never flushed\n");
	_exit(4);
}

static void exit_quickly(void)
{
	make_marked(10);
	quick_exit(5);
}

static void exit_while_threads_allocate(void)
{
	start_thread(allocate_forever, NULL);
	start_thread(allocate_forever, NULL);
	make_marked(10);
	usleep(2000);
}

static void leave(int signal_number UNUSED)
{
	_exit(6);
}

/* The signal most likely arrives inside the runtime. */
static void exit_in_handler(void)
{
	make_marked(10);
	signal(SIGALRM, leave);
	setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 2000}, NULL);
	allocate_forever(NULL);
}

static void keep_errno(void)
{
	errno = EDOM;
	make_marked(10);
	for (size_t size = 1; size < 30 << 20; size *= 2)
		free(used(realloc(used(calloc(1, size)), size * 2)));
	REQUIRE(errno == EDOM);
	REQUIRE(execl("/nonexistent", "x", NULL) < 0 && errno == ENOENT);
	REQUIRE(execl("/dev/null", "x", NULL) < 0 && errno == EACCES);
	REQUIRE(unshare(-1) < 0 && errno == EINVAL);
	REQUIRE(!dlerror());
}

/* A thread with the signal unblocked would take it, and die of it. */
static void wait_for_signals(void)
{
	struct sigaction action;
	sigset_t set;
	int taken;

	for (int number = 1; number < 32; number++)
		if (sigaction(number, NULL, &action) == 0)
			printf("%d", action.sa_handler == SIG_DFL);
	sigprocmask(SIG_BLOCK, NULL, &set);
	REQUIRE(sigisemptyset(&set));
	sigaddset(&set, SIGTERM);
	sigprocmask(SIG_BLOCK, &set, NULL);
	for (int i = 0; i < 10; i++) {
		make_marked(1);
		kill(getpid(), SIGTERM);
		usleep(500);
		REQUIRE(sigwait(&set, &taken) == 0 && taken == SIGTERM);
	}
}

/* Nothing may be written to the files that take the numbers over. */
static void close_everything(void)
{
	int file;

	make_marked(5);
	usleep(3000);
	printf("the next descriptor is %d\n", dup(0));
	fflush(stdout);
	closefrom(0);
	REQUIRE((file = memfd_create("taken over", 0)) == 0);
	for (int fd = 1; fd < 1000; fd++)
		dup2(file, fd);
	make_marked(5);
	usleep(3000);
	REQUIRE(lseek(file, 0, SEEK_END) == 0);
}

static void daemonize(void)
{
	make_marked(5);
	REQUIRE(daemon(0, 1) == 0);
	make_marked(5);
	printf("in the background\n");
}

static void fork_among_threads(void)
{
	start_thread(allocate_forever, NULL);
	start_thread(allocate_forever, NULL);
	for (int i = 0; i < 10; i++) {
		pid_t child = fork();

		if (!child) {
			make_marked(1);
			exit(0);
		}
		wait_for_success(child);
	}
}

/* Without fork's handlers, the child goes unprofiled. */
static void fork_bare(void)
{
	void *inherited = used(malloc(100));
	pid_t child = _Fork();

	if (!child) {
		free(used(realloc(inherited, 5000)));
		make_marked(3);
		_exit(0);
	}
	wait_for_success(child);
	make_marked(10);
	free(inherited);
}

static void start_programs(void)
{
	char *two[] = {program_invocation_name, "mark", "2", NULL};
	pid_t child;

	make_marked(2);
	if (!(child = vfork())) {
		execv(two[0], two);
		_exit(1);
	}
	wait_for_success(child);
	if (!(child = vfork()))
		_exit(0);
	wait_for_success(child);
	REQUIRE(posix_spawn(&child, two[0], NULL, NULL, two, environ) == 0);
	wait_for_success(child);
	make_marked(2);
	execlp(two[0], two[0], two[1], two[2], NULL);
}

static void enter_namespace(void)
{
	make_marked(5);
	REQUIRE(unshare(CLONE_NEWUSER) == 0);
	make_marked(5);
	printf("now user %d\n", getuid());
}

/* As setpriv does it. A user who is not root only sees each call fail. */
static void keep_capabilities(void)
{
	struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
	struct __user_cap_data_struct sets[2];

	make_marked(5);
	prctl(PR_SET_KEEPCAPS, 1);
	printf("%d\n", setresuid(NOBODY, NOBODY, NOBODY));
	syscall(SYS_capget, &header, sets);
	sets[0].effective = sets[0].permitted;
	syscall(SYS_capset, &header, sets);
	printf("%d\n", setresgid(NOBODY, NOBODY, NOBODY));
	make_marked(5);
}

static pthread_t main_thread;

static void *outlive_main(void *unused UNUSED)
{
	pthread_join(main_thread, NULL);
	make_marked(5);
	printf("flushed by the last thread\n");
	return NULL;
}

static void leave_main(void)
{
	main_thread = pthread_self();
	make_marked(5);
	start_thread(outlive_main, NULL);
	pthread_exit(NULL);
}

static pthread_key_t key;

/* It runs in every round of destructors, the last one included. */
static void destroy(void *value)
{
	make_marked(1);
	pthread_setspecific(key, value);
}

static void *set_key(void *unused UNUSED)
{
	pthread_setspecific(key, &key);
	return NULL;
}

static void allocate_in_destructors(void)
{
	pthread_t thread;

	pthread_key_create(&key, destroy);
	for (int i = 0; i < 2; i++) {
		start_thread(set_key, &thread);
		pthread_join(thread, NULL);
	}
	make_marked(2);
}

static int allocates_outside_main;

__attribute__((constructor)) static void before_main(int count, char **given)
{
	if ((allocates_outside_main = count > 1 && strcmp(given[1], "outside_main") == 0))
		make_marked(5);
}

__attribute__((destructor)) static void after_main(void)
{
	if (allocates_outside_main)
		make_marked(5);
}

static void outside_main(void)
{
}

/* The plug-in's constructor makes one block, and its function another. */
static void load_plugin(void)
{
	for (int i = 0; i < 5; i++) {
		void *plugin = dlopen(arguments[0], RTLD_NOW);

		REQUIRE(plugin);
		((void (*)(void))dlsym(plugin, "work"))();
		REQUIRE(dlclose(plugin) == 0);
	}
}

/* Only future pages, so that the counters are safe even if the test fails. */
static void lock_memory(void)
{
	unsigned char is_resident;
	void *page;

	REQUIRE(mlockall(MCL_FUTURE) == 0);
	page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	REQUIRE(mincore(page, 4096, &is_resident) == 0 && munlockall() == 0);
	puts(is_resident & 1 ? "at once" : "when touched");
}

static void *on_small_stack(void *unused UNUSED)
{
	make_marked(10);
	return NULL;
}

static void use_small_stack(void)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 16384);
	REQUIRE(pthread_create(&thread, &attributes, on_small_stack, NULL) == 0);
	pthread_join(thread, NULL);
}

MAIN_OF(SCENARIO(mark), SCENARIO(exit_with_status), SCENARIO(exit_at_once), SCENARIO(exit_quickly),
	SCENARIO(exit_while_threads_allocate), SCENARIO(exit_in_handler), SCENARIO(keep_errno),
	SCENARIO(wait_for_signals), SCENARIO(close_everything), SCENARIO(daemonize),
	SCENARIO(fork_among_threads), SCENARIO(fork_bare), SCENARIO(start_programs),
	SCENARIO(enter_namespace), SCENARIO(keep_capabilities), SCENARIO(leave_main),
	SCENARIO(allocate_in_destructors), SCENARIO(outside_main), SCENARIO(load_plugin),
	SCENARIO(use_small_stack), SCENARIO(lock_memory))

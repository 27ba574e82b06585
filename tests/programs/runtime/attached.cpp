/* Programs that are already running when the profiler comes. */
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <dlfcn.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <stdexcept>
#include <string>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <thread>
#include <vector>

#include "scenario.h"

static std::atomic<bool> is_over;

extern "C" {
SITE void *make_kept(size_t size)
{
	return used(malloc(size));
}

SITE void make_passing(void)
{
	free(used(realloc(used(calloc(1, 100)), 200)));
	free(used(strdup((const char *)used((void *)"in libc"))));
	delete[](char *) used(new char[64]);
}

SITE void make_leak(void)
{
	memset(used(malloc(16 << 10)), 1, 1);
}
}

/* Each stage is the address that calls of free go to, and what a new lookup finds. */
static void reach_with_addresses(void)
{
	char stage[64];

	snprintf(stage, sizeof stage, "%p %p", used((void *)free), dlsym(RTLD_DEFAULT, "free"));
	reach(stage);
}

/* Within the loop, arm64 code would keep the address of mmap in a register. */
static SITE void map_briefly(void)
{
	munmap(mmap(nullptr, 65536, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 65536);
}

/* Each round frees the blocks of the round before, and makes its own on this thread and another. */
static void rounds(void)
{
	std::atomic<int> wanted{0}, done{0};
	std::vector<void *> kept(10);
	std::thread([&] {
		for (;; usleep(1000))
			for (; done < wanted; done++)
				make_passing();
	}).detach();

	for (;;) {
		for (void *&block : kept) {
			free(block);
			block = make_kept(1000);
			make_passing();
		}
		map_briefly();
		for (wanted += 10; done < wanted;)
			usleep(1000);
		reach_with_addresses();
	}
}

static void *held_to_the_end;

__attribute__((destructor)) static void free_at_the_end(void)
{
	free(held_to_the_end);
}

static void forks_and_exits(void)
{
	reach("ready");
	held_to_the_end = make_kept(1000);
	used(make_kept(300));
	if (!fork()) {
		used(make_kept(77));
		_exit(0);
	}
	wait(nullptr);
	exit(3);
}

static void throw_and_catch(void)
{
	for (size_t round = 0; !is_over; round++) {
		try {
			std::vector<std::string> words(round % 50 + 1, std::string(40, 'x'));

			throw std::runtime_error(words.back());
		} catch (const std::exception &error) {
			REQUIRE(strlen(error.what()) == 40);
		}
		if (round % 64 == 0)
			usleep(500);
	}
}

static void load_and_unload(void)
{
	for (; !is_over; usleep(500)) {
		void *library = dlopen("libz.so.1", RTLD_NOW), *file;

		REQUIRE(library && !dlerror());
		file = ((void *(*)(const char *, const char *))dlsym(library, "gzopen"))(
			"/dev/null", "w");
		REQUIRE(((int (*)(void *))dlsym(library, "gzclose"))(file) == 0);
		dlclose(library);
	}
}

static void leak(void)
{
	for (; !is_over; usleep(5000))
		make_leak();
}

static void busy(void)
{
	std::thread threads[] = {std::thread(throw_and_catch), std::thread(load_and_unload),
				 std::thread(leak),
				 std::thread([] { reach("ready"), is_over = true; })};

	throw_and_catch();
	for (std::thread &thread : threads)
		thread.join();
}

static void end_on_signal(void)
{
	signal(SIGTERM, [](int) { is_over = true; });
	dprintf(1, "ready\n");
}

/* It makes no call at all, and notices any change of its registers, errno or signal settings. */
static void computes(void)
{
	typedef double vector __attribute__((vector_size(32)));
	static char signal_stack[65536];
	stack_t given = {signal_stack, 0, sizeof signal_stack}, found;
	vector sum = {0, 1, 2, 3};
	sigset_t blocked;
	double count = 0;

	sigemptyset(&blocked);
	sigaddset(&blocked, SIGUSR1);
	sigprocmask(SIG_SETMASK, &blocked, nullptr);
	sigaltstack(&given, nullptr);
	end_on_signal();
	errno = EDOM;
	while (!is_over) {
		sum += 1;
		count++;
	}
	REQUIRE(errno == EDOM && sum[0] == count && sum[3] == count + 3);
	sigprocmask(SIG_SETMASK, nullptr, &blocked);
	sigaltstack(nullptr, &found);
	REQUIRE(sigismember(&blocked, SIGUSR1) && !sigismember(&blocked, SIGUSR2) &&
		found.ss_sp == signal_stack);
}

static void waits_in_epoll(void)
{
	struct epoll_event event = {EPOLLIN, {}};
	int set = epoll_create1(0);

	epoll_ctl(set, EPOLL_CTL_ADD, 0, &event);
	dprintf(1, "ready\n");
#ifdef __aarch64__
	/* There the kernel has overwritten the first argument, so the call cannot be restarted. */
	REQUIRE(TEMP_FAILURE_RETRY(epoll_wait(set, &event, 1, -1)) == 1);
#else
	REQUIRE(epoll_wait(set, &event, 1, -1) == 1);
#endif
}

/* Prints the nanoseconds by which its sleep has been longer, once a signal ends it. */
static void sleeps(void)
{
	struct timespec whole = {1000, 0}, left;
	auto start = std::chrono::steady_clock::now();

	end_on_signal();
	REQUIRE(nanosleep(&whole, &left) < 0 && is_over);
	printf("%ld\n", (std::chrono::steady_clock::now() - start).count() -
				(whole.tv_sec - left.tv_sec) * 1000000000 + left.tv_nsec);
}

static void in_loader(void)
{
	std::thread thread([] {
		dl_iterate_phdr([](dl_phdr_info *, size_t, void *) { return reach("ready"), 1; },
				nullptr);
	});

	thread.join();
	reach("out");
}

static void in_handler(void)
{
	signal(SIGUSR1, [](int) { reach("ready"); });
	raise(SIGUSR1);
	reach("out");
}

static void in_allocator(void)
{
	cookie_io_functions_t waiting = {};

	waiting.write = [](void *, const char *, size_t size) {
		if (!is_over.exchange(true))
			reach("ready");
		return (ssize_t)size;
	};
	stderr = fopencookie(nullptr, "w", waiting);
	setbuf(stderr, nullptr);
	malloc_stats();
	reach("out");
}

static void forbid(unsigned call)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, call, 0, 1),
		BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
	struct sock_fprog program = {COUNT_OF(filter), filter};

	REQUIRE(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
		!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
}

static void filtered(void)
{
	forbid(SYS_memfd_create);
	reach("ready");
	reach("out");
}

/* As a container runtime does. */
static void contained(void)
{
	forbid(SYS_reboot);
	rounds();
}

MAIN_OF(SCENARIO(rounds), SCENARIO(forks_and_exits), SCENARIO(busy), SCENARIO(computes),
	SCENARIO(waits_in_epoll), SCENARIO(sleeps), SCENARIO(in_loader), SCENARIO(in_handler),
	SCENARIO(in_allocator), SCENARIO(filtered), SCENARIO(contained))

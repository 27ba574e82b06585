/* Programs that confine themselves. Each makes 10 blocks in make_marked where that is allowed. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/single_threaded.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "scenario.h"

#define SOMEBODY 54321
#define IF_CALL(name, action) \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), BPF_STMT(BPF_RET | BPF_K, action)
#define ALLOW(name) IF_CALL(name, SECCOMP_RET_ALLOW)
#define KILL(name) IF_CALL(name, SECCOMP_RET_KILL_PROCESS)
#define FILTER(flags, otherwise, ...)                                                          \
	do {                                                                                   \
		struct sock_filter steps[] = {                                                 \
			BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)), \
			__VA_ARGS__, BPF_STMT(BPF_RET | BPF_K, otherwise)};                    \
		REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);                          \
		REQUIRE(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags,                   \
				&(struct sock_fprog){COUNT_OF(steps), steps}) == 0);           \
	} while (0)

static SITE void make_marked(size_t count)
{
	while (opaque(count--))
		free(used(malloc(1000)));
}

static void say(const char *text)
{
	REQUIRE(write(1, text, strlen(text)) > 0);
}

static void in_child(void (*work)(void))
{
	pid_t child = fork();
	int status;

	if (!child) {
		work();
		_exit(0);
	}
	REQUIRE(waitpid(child, &status, 0) == child);
	say(status ? "the child failed\n" : "the child is done\n");
}

static void mark(void)
{
	make_marked(10);
}

/* The allocator gets its memory first, and needs no call afterwards. */
static void warm_up(void)
{
	free(used(malloc(1000)));
}

static void forbid_sockets(unsigned flags)
{
	FILTER(flags, SECCOMP_RET_ALLOW, KILL(socket), KILL(connect), KILL(sendmsg),
	       KILL(recvfrom));
}

static void allow_only_output(void)
{
	warm_up();
	FILTER(0, SECCOMP_RET_KILL_PROCESS, ALLOW(write), ALLOW(exit_group), ALLOW(brk));
	make_marked(10);
	say("confined\n");
}

static void fail_all_but_output(void)
{
	warm_up();
	FILTER(0, SECCOMP_RET_ERRNO | EPERM, ALLOW(write), ALLOW(exit_group), ALLOW(brk));
	make_marked(10);
	say("confined\n");
}

static void allow_only_output_in_child(void)
{
	in_child(allow_only_output);
}

static void be_strict(void)
{
	warm_up();
	REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
	make_marked(10);
	say("strict\n");
	syscall(SYS_exit, 0);
}

static void forbid_counter(void)
{
	REQUIRE(prctl(PR_SET_TSC, PR_TSC_SIGSEGV) == 0);
	make_marked(10);
}

static void *allocate_forever(void *unused UNUSED)
{
	for (;;)
		free(used(malloc(500)));
	return NULL;
}

static void filter_all_threads(void)
{
	REQUIRE(pthread_create(&(pthread_t){0}, NULL, allocate_forever, NULL) == 0);
	usleep(3000);
	forbid_sockets(SECCOMP_FILTER_FLAG_TSYNC);
	make_marked(10);
	usleep(3000);
}

/* This one forbids nothing that the runtime needs, so its child is profiled too. */
static void filter_lightly(void)
{
	FILTER(0, SECCOMP_RET_ALLOW, KILL(ptrace), KILL(mount), IF_CALL(reboot, SECCOMP_RET_TRAP));
	in_child(mark);
}

static void probe_for_seccomp(void)
{
	struct sock_filter invalid = BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0);

	REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, NULL) < 0 && errno == EFAULT);
	REQUIRE(syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL) < 0 && errno == EINVAL);
	REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &invalid}) < 0 &&
		errno == EINVAL);
	in_child(mark);
}

static void filter_and_fork(void)
{
	forbid_sockets(0);
	make_marked(10);
	in_child(warm_up);
}

static void filter_and_exec(void)
{
	char *environment[] = {NULL, NULL};

	make_marked(10);
	for (char **each = environ; *each; each++)
		if (strncmp(*each, "LD_PRELOAD=", 11) == 0)
			environment[0] = *each;
	forbid_sockets(0);
	/* NOLINTNEXTLINE(cert-env33-c): it starts a program behind the runtime's back. */
	REQUIRE(system("echo started by the shell") == 0);
	execle("/bin/echo", "echo", "replaced", NULL, environment);
}

static void fail_sockets_and_exec(void)
{
	make_marked(10);
	FILTER(0, SECCOMP_RET_ALLOW, IF_CALL(socket, SECCOMP_RET_ERRNO | ENOSYS));
	execl("/bin/echo", "echo", "replaced", NULL);
}

static SITE void descend(unsigned path)
{
	if (path <= 1)
		free(used(malloc(1000)));
	else if (path % 2)
		descend(path / 2);
	else
		descend((unsigned)opaque(path) / 2), (void)opaque(0);
	(void)opaque(0);
}

/* More stacks than there is room for once nothing can be mapped. */
static void outgrow_reserve(void)
{
	allow_only_output();
	for (unsigned path = 0; path < 20000; path++)
		descend(1U << 15 | path);
}

static void forbid_files(void)
{
	struct landlock_ruleset_attr rules = {LANDLOCK_ACCESS_FS_READ_FILE};
	long ruleset = syscall(SYS_landlock_create_ruleset, &rules, sizeof rules, 0);

	REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	/* A kernel may be built without Landlock. */
	if (ruleset >= 0)
		REQUIRE(syscall(SYS_landlock_restrict_self, ruleset, 0) == 0 &&
			open("/etc/passwd", O_RDONLY) < 0);
	make_marked(10);
}

static void forbid_files_in_child(void)
{
	in_child(forbid_files);
}

static void enter_jail(void)
{
	REQUIRE(chroot(arguments[0]) == 0 && chdir("/") == 0 && setuid(SOMEBODY) == 0);
	make_marked(10);
}

static void jail_worker(void)
{
	in_child(enter_jail);
}

static void jail_and_fork(void)
{
	enter_jail();
	in_child(warm_up);
}

static void enter_pid_namespace(void)
{
	REQUIRE(unshare(CLONE_NEWPID) == 0);
	make_marked(5);
	if (!fork()) {
		make_marked(5);
		exit(0);
	}
	wait(NULL);
}

static void forbid_descriptors(void)
{
	REQUIRE(setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0}) == 0);
	REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}) == 0);
	make_marked(10);
}

static void forbid_descriptors_in_child(void)
{
	in_child(forbid_descriptors);
}

static void limit_file_size_and_fork(void)
{
	REQUIRE(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, 1000}) == 0);
	in_child(mark);
}

static void limit_processes(void)
{
	int ends[2], started = 0;
	pid_t child;

	/* The limit counts all of a user's processes, so this one is nobody else's. */
	REQUIRE(setrlimit(RLIMIT_NPROC, &(struct rlimit){11, 11}) == 0);
	REQUIRE(setuid(1000000 + (uid_t)getpid()) == 0 && pipe(ends) == 0);
	for (; started < 10 && (child = fork()) >= 0; started++) {
		if (!child) {
			make_marked(1);
			close(ends[1]);
			_exit((int)read(ends[0], &(char){0}, 1));
		}
	}
	close(ends[1]);
	while (wait(NULL) > 0)
		;
	printf("%d workers\n", started);
}

static void lock_everything(void)
{
	warm_up();
	REQUIRE(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){8 << 20, 8 << 20}) == 0);
	REQUIRE(setuid(SOMEBODY) == 0 && mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
	make_marked(10);
}

static void end_by_raw_exit(void)
{
	make_marked(10);
	syscall(SYS_exit, 0);
}

static int leave_at_once(void *unused UNUSED)
{
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	_exit(0);
}

static void clone_without_storage(void)
{
	static __attribute__((aligned(64))) char stack[1 << 16], storage[1 << 15];
	pid_t child = clone(leave_at_once, stack + sizeof stack,
			    CLONE_VM | CLONE_VFORK | CLONE_SETTLS | SIGCHLD, NULL, NULL,
			    storage + sizeof storage / 2);
	int status;

	REQUIRE(waitpid(child, &status, 0) == child && status == 0);
	make_marked(10);
}

/* Prints each different set of privileges that a thread of the process has. */
static void print_privileges(void)
{
	DIR *tasks = opendir("/proc/self/task");
	char first[512] = "", line[256];

	for (struct dirent *task; (task = readdir(tasks));) {
		char own[sizeof first] = "";
		FILE *status;

		snprintf(line, sizeof line, "/proc/self/task/%.20s/status", task->d_name);
		if (task->d_name[0] == '.' || !(status = fopen(line, "r")))
			continue;
		while (fgets(line, sizeof line, status))
			if (!strncmp(line, "Cap", 3) || !strncmp(line, "Seccomp", 7) ||
			    !strncmp(line, "NoNew", 5))
				strcat(own, line);
		fclose(status);
		if (strcmp(own, first) != 0)
			fputs(strcpy(first, own), stdout);
	}
	closedir(tasks);
}

static void drop_privileges(void)
{
	struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};

	REQUIRE(prctl(PR_CAPBSET_DROP, CAP_SYS_ADMIN, 0, 0, 0) == 0);
	print_privileges();
	REQUIRE(syscall(SYS_capset, &header, (struct __user_cap_data_struct[2]){{0}}) == 0);
	print_privileges();
	FILTER(0, SECCOMP_RET_ALLOW, KILL(ptrace));
	print_privileges();
	make_marked(10);
}

static void look_at_self(void)
{
	struct stat tasks;
	int open_count = 0;

	make_marked(10);
	for (int fd = 0; fd < 1024; fd++)
		open_count += fcntl(fd, F_GETFD) >= 0;
	REQUIRE(stat("/proc/self/task", &tasks) == 0);
	printf("%d threads, %d descriptors, single-threaded %d\n", (int)tasks.st_nlink - 2,
	       open_count, __libc_single_threaded);
}

static void print_address_space(void)
{
	char text[64] = "";

	REQUIRE(read(open("/proc/self/statm", O_RDONLY), text, sizeof text - 1) > 0);
	printf("%ld\n", strtol(text, NULL, 10) * getpagesize());
}

static volatile sig_atomic_t forks, is_child, failed_children;

static void set_timer(void)
{
	setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 300}, NULL);
}

static void fork_now(int signal_number UNUSED)
{
	pid_t child = forks % 2 ? fork() : _Fork();
	int status;

	if (!child) {
		is_child = 1;
		return;
	}
	waitpid(child, &status, 0);
	failed_children += status != 0;
	if (++forks < 100)
		set_timer();
}

/* Each child returns from the handler into whatever was interrupted. New stacks keep coming. */
static void fork_in_handler(void)
{
	warm_up();
	signal(SIGALRM, fork_now);
	set_timer();
	for (unsigned path = 0; forks < 100; path++) {
		descend(1U << 10 | path / 16 % 1024);
		if (is_child)
			_exit(0);
	}
	if (is_child)
		_exit(0);
	make_marked(10);
	printf("%d children failed\n", failed_children);
}

MAIN_OF(SCENARIO(allow_only_output), SCENARIO(fail_all_but_output),
	SCENARIO(allow_only_output_in_child), SCENARIO(be_strict), SCENARIO(forbid_counter),
	SCENARIO(filter_all_threads), SCENARIO(filter_lightly), SCENARIO(probe_for_seccomp),
	SCENARIO(filter_and_fork), SCENARIO(filter_and_exec), SCENARIO(fail_sockets_and_exec),
	SCENARIO(outgrow_reserve), SCENARIO(forbid_files_in_child), SCENARIO(jail_worker),
	SCENARIO(jail_and_fork), SCENARIO(enter_pid_namespace),
	SCENARIO(forbid_descriptors_in_child), SCENARIO(limit_file_size_and_fork),
	SCENARIO(limit_processes), SCENARIO(lock_everything), SCENARIO(end_by_raw_exit),
	SCENARIO(clone_without_storage), SCENARIO(drop_privileges), SCENARIO(look_at_self),
	SCENARIO(print_address_space), SCENARIO(fork_in_handler))

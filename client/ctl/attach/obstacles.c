#include "client/ctl/attach/obstacles.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client/ctl/attach/tracee.h"
#include "client/ctl/inspect/binary.h"
#include "client/ctl/inspect/running.h"
#include "client/runtime/core/sandbox.h"
#include "client/runtime/core/seccomp.h"

#define RUN_INSTEAD "start it with 'memprofctl run' instead"

static bool refuse(const struct target *target, const char *cause, const char *hint,
		   struct problem *problem)
{
	problem_describe(problem, "process %d %s", target->pid, cause);
	problem_hint(problem, "%s", hint);
	return false;
}

bool obstacles_allow_runtime(const struct target *target, struct problem *problem)
{
	char path[PATH_MAX];
	struct binary binary;

	if (running_program(target->pid, path) < 0)
		return refuse(target, "runs no program",
			      "it may have ended, or be a thread of the kernel", problem);
	if (!binary_open(&binary, path, problem))
		return false;
	binary_close(&binary);
	if (binary.obstacle == OBSTACLE_NONE || binary.obstacle == OBSTACLE_PRIVILEGED ||
	    binary.obstacle > OBSTACLE_OWN_MALLOC)
		return true;
	binary_describe_obstacle(&binary, problem);
	return false;
}

/* systemd and container runtimes load a filter just before the program starts. */
static bool may_have_been_given_filters(pid_t pid)
{
	int64_t parent = running_status_number(pid, "PPid");
	char *own = running_status(pid, "NSpid"), *parents = running_status(parent, "NSpid");
	size_t levels[2] = {0};

	for (const char *at = own; at && (at = strchr(at + 1, '\t'));)
		levels[0]++;
	for (const char *at = parents; at && (at = strchr(at + 1, '\t'));)
		levels[1]++;
	free(own);
	free(parents);
	return parent <= 1 || levels[0] > levels[1];
}

static bool allows_our_calls(const struct sock_fprog *filter)
{
	static const int of_attaching[] = {
		SYS_rt_sigreturn, SYS_socketpair, SYS_recvmsg, SYS_faccessat, SYS_getcwd,
		SYS_brk,	  SYS_getuid,	  SYS_geteuid, SYS_getgid,    SYS_getegid};
	const int any = SECCOMP_ANY_ARGUMENT;
	struct sandbox_loss loss = sandbox_judge(filter);

	for (size_t i = 0; i < COUNT_OF(of_attaching); i++)
		if (seccomp_judge(filter,
				  &(struct seccomp_call){of_attaching[i], {any, any, any, any}}) ==
		    VERDICT_FATAL)
			return false;
	return !loss.fatal && !(loss.forbidden & (NEEDS_OF_DELIVERY | NEED_PROTECT));
}

/* Reading filters takes CAP_SYS_ADMIN, and a thread that is stopped. */
static bool judge_filters(const struct target *target, int64_t count, struct problem *problem)
{
	static struct sock_filter instructions[BPF_MAXINSNS];
	struct tracee tracee;
	bool allows = true;
	long length = 0;
	int rc = -EAGAIN;

	for (int tries = 0; rc == -EAGAIN && tries < 100; tries++)
		rc = tracee_stop(&tracee, target, target->pid, problem);
	if (rc < 0)
		return rc == -EAGAIN && refuse(target, "cannot be stopped", "try again", problem);
	for (int64_t i = 0; i < count && allows; i++)
		allows = (length = ptrace(PTRACE_SECCOMP_GET_FILTER, target->pid, i,
					  instructions)) > 0 &&
			 allows_our_calls(
				 &(struct sock_fprog){(unsigned short)length, instructions});
	tracee_release(&tracee);
	if (length <= 0)
		return refuse(target, "is under a seccomp filter that cannot be read",
			      "use sudo, or " RUN_INSTEAD, problem);
	return allows ||
	       refuse(target, "is under a seccomp filter that forbids calls of the runtime",
		      RUN_INSTEAD, problem);
}

/* A filter that memprofctl is under too is the machine's or the container's, and has let it run. */
static bool allows_seccomp(const struct target *target, struct problem *problem)
{
	int64_t count = running_status_number(target->pid, "Seccomp_filters"),
		inherited = running_status_number(running_status_number(target->pid, "PPid"),
						  "Seccomp_filters");
	bool is_own = false, is_confined = false;
	struct buf threads = {0};

	target_list_threads(target, &threads);
	for (size_t i = 0; i < BUF_COUNT(&threads, pid_t); i++) {
		int64_t mode = running_status_number(BUF_ITEMS(&threads, pid_t)[i], "Seccomp");

		is_confined |= mode > 0;
		is_own |= mode == SECCOMP_MODE_STRICT ||
			  (mode > 0 && running_status_number(BUF_ITEMS(&threads, pid_t)[i],
							     "Seccomp_filters") > count);
	}
	buf_free(&threads);
	if (!is_confined)
		return true;
	if (is_own || count <= 0 ||
	    (count > inherited && !may_have_been_given_filters(target->pid)))
		return refuse(
			target,
			"is under a seccomp filter of its own, which could kill it for our calls",
			RUN_INSTEAD, problem);
	return count == running_status_number(getpid(), "Seccomp_filters") ||
	       judge_filters(target, count, problem);
}

static bool status_has(const struct target *target, const char *key, const char *text)
{
	char *value = running_status(target->pid, key);
	bool has = value && strstr(value, text);

	free(value);
	return has;
}

bool obstacles_allow_calls(const struct target *target, struct problem *problem)
{
	if (running_status_number(target->pid, "Tgid") != target->pid)
		return refuse(target, "is a thread of another process", "give the pid of that",
			      problem);
	if (running_status_number(target->pid, "TracerPid") > 0)
		return refuse(target, "is being traced already", "end the debugger or strace first",
			      problem);
	if (status_has(target, "State", "stopped"))
		return refuse(target, "is stopped", "let it go on with 'kill -CONT' first",
			      problem);
	if (status_has(target, "x86_Thread_features", "shstk"))
		return refuse(target, "has a shadow stack, which forbids calls from outside",
			      RUN_INSTEAD, problem);
	if (!target->loader_state || !target->sigreturn ||
	    !target_symbol(target->libc, "_dl_find_object", NULL))
		return refuse(
			target, "does not use glibc 2.35 or later as a shared library",
			"the runtime needs that; if the program has only just started, try again",
			problem);
	return allows_seccomp(target, problem);
}

#include "client/ctl/commands/supervise.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/ctl/print/output.h"

/* All signals except those of job control, which must stop this process too for the shell. */
static void passed_signals(sigset_t *signals)
{
	sigfillset(signals);
	sigdelset(signals, SIGTSTP);
	sigdelset(signals, SIGTTIN);
	sigdelset(signals, SIGTTOU);
}

static _Noreturn void become(char **command, pid_t parent, bool *has_failed)
{
	int error;

	/* The parent cannot catch SIGKILL to forward it, so have the kernel do that. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent)
		raise(SIGKILL);
	execvp(command[0], command);
	error = errno;
	*has_failed = true;
	fail("cannot run %s: %s", command[0], strerror(error));
	_exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

/* The terminal signals the whole foreground group, and the command must not get those twice. */
static bool came_to_both(const siginfo_t *signal, pid_t child)
{
	bool hangup_to_leader = signal->si_signo == SIGHUP && getsid(0) == getpid();

	return signal->si_code == SI_KERNEL && !hangup_to_leader && getpgid(child) == getpgrp();
}

/* Replaces the descriptor with /dev/null, so that a file opened later does not get its number. */
static void let_go(int fd)
{
	int null = open("/dev/null", O_RDWR);

	if (null != fd) {
		close(fd);
		dup2(null, fd);
		close(null);
	}
}

int supervise(char **command, pid_t *pid)
{
	struct sigaction reap = {.sa_handler = SIG_DFL}, inherited;
	pid_t parent = getpid(), child;
	sigset_t passed, mask;
	int status = 0;
	/* An exit status would not do, because the command may end with any. */
	bool *has_failed = mmap(NULL, sizeof *has_failed, PROT_READ | PROT_WRITE,
				MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (has_failed == MAP_FAILED)
		return -1;
	passed_signals(&passed);
	sigprocmask(SIG_BLOCK, &passed, &mask);
	sigaction(SIGCHLD, &reap, &inherited);
	if ((child = fork()) < 0)
		return -1;
	if (!child) {
		sigaction(SIGCHLD, &inherited, NULL);
		sigprocmask(SIG_SETMASK, &mask, NULL);
		become(command, parent, has_failed);
	}
	/* Whoever reads from the command, or writes to it, must see it close its end. */
	let_go(STDIN_FILENO);
	let_go(STDOUT_FILENO);
	while (waitpid(child, &status, WNOHANG) == 0) {
		siginfo_t signal;

		if (sigwaitinfo(&passed, &signal) > 0 && signal.si_signo != SIGCHLD &&
		    !came_to_both(&signal, child))
			kill(child, signal.si_signo);
	}
	if (pid)
		*pid = *has_failed ? 0 : child;
	munmap(has_failed, sizeof *has_failed);
	return status;
}

int supervise_mimic(int wait_status)
{
	sigset_t fatal;

	if (!WIFSIGNALED(wait_status))
		return WEXITSTATUS(wait_status);
	/* The command's core dump is the one that matters. */
	prctl(PR_SET_DUMPABLE, 0);
	signal(WTERMSIG(wait_status), SIG_DFL);
	sigemptyset(&fatal);
	sigaddset(&fatal, WTERMSIG(wait_status));
	sigprocmask(SIG_UNBLOCK, &fatal, NULL);
	raise(WTERMSIG(wait_status));
	return 128 + WTERMSIG(wait_status);
}

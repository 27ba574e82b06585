/* Works out what a seccomp filter would do to a system call, without making the call. */
#pragma once

#include <linux/filter.h>

#include "proto/base/base.h"

#define SECCOMP_ANY_ARGUMENT (-1)

/* The fifth and sixth argument can be anything. */
struct seccomp_call {
	int number;
	int arguments[4];
};

/* From best to worst. */
enum seccomp_verdict {
	VERDICT_ALLOWED,
	VERDICT_FAILS, /* with an errno */
	VERDICT_FATAL, /* or anything else that the program would notice */
};

/* The worst that can happen. A filter that the kernel would refuse gives any verdict. */
enum seccomp_verdict seccomp_judge(const struct sock_fprog *filter,
				   const struct seccomp_call *call);

#pragma once

#include "proto/base/problem.h"

/* Copies one snapshot of the database. Free pages are left out, and so is all that was deleted. */
int backup_copy(const char *from, const char *to, const _Atomic bool *cancelled,
		struct problem *problem);

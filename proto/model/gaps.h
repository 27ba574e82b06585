/* What a process's profile is known to lack. A process has a mask of these. */
#pragma once

/*
 * X(bit, name, JSON name, warning). The bits are stored and sent, so a new gap takes the next one.
 * docs/runtime.md explains each to users.
 */
#define GAPS(X)                                                                                  \
	X(0, END_UNSEEN, "end_unseen",                                                           \
	  "some processes ended without a last report, so what they did last is missing")        \
	X(1, CONFINED, "confined",                                                               \
	  "some processes confined themselves so that they could no longer be fully profiled")   \
	X(2, CHILD, "child",                                                                     \
	  "some processes forked children that could not be profiled, whose allocations are "    \
	  "missing")                                                                             \
	X(3, UNREADABLE, "unreadable",                                                           \
	  "parts of some processes' shared tables could not be read, so figures may be too low") \
	X(4, ALLOCATOR, "allocator",                                                             \
	  "some processes use an allocator in a way that cannot be seen, so allocations may be " \
	  "missing and freed blocks may look live")                                              \
	X(5, NAMESPACE, "namespace",                                                             \
	  "some processes loaded libraries with dlmopen, whose allocations are missing")         \
	X(6, SIGNAL_HANDLER, "signal_handler",                                                   \
	  "some signal handlers allocated or freed while the profiler was at work, and those "   \
	  "calls are missing")                                                                   \
	X(7, IDLE_ALLOCATOR, "idle_allocator",                                                   \
	  "some processes use an allocator whose blocks cannot be moved safely, so their idle "  \
	  "time is unknown")                                                                     \
	X(8, IDLE_CONFINED, "idle_confined",                                                     \
	  "some processes have locked their memory or cannot read /proc, so their idle time is " \
	  "unknown")                                                                             \
	X(9, IDLE_PINNED, "idle_pinned",                                                         \
	  "some processes have pinned pages for I/O, so their idle time is unknown")             \
	X(10, IDLE_SWAP, "idle_swap",                                                            \
	  "some processes run with swap, where busy memory can look idle under memory pressure")

enum gap {
#define X(bit, name, ...) GAP_##name = 1 << (bit),
	GAPS(X)
#undef X
	/* It was watched only from its start time on, or only up to its end time. */
	GAP_ATTACHED = 1 << 11,
	GAP_DETACHED = 1 << 12,
};

/*
 * mmap and its relatives. Allocators call these before the runtime has started and while they hold
 * their locks, so nothing here starts the runtime, asks the loader or calls malloc.
 */
#include "client/runtime/interpose/mmap.h"

#include <stdarg.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "client/runtime/arch/stack.h"
#include "client/runtime/core/mappings.h"
#include "client/runtime/core/sandbox.h"
#include "client/runtime/core/settings.h"
#include "client/runtime/interpose/next.h"
#include "client/runtime/interpose/track.h"
#include "client/runtime/report/delivery.h"

#define PASSED_ON(X) X(mmap) X(munmap) X(mremap) X(mprotect)
DEFINE_NEXT(mmap_resolve, PASSED_ON)

/* Not inlined into the runtime's own callers, since the return address tells who has called. */
#define INTERPOSER EXPORT NOINLINE
#define CALLER __builtin_return_address(0)
#define SITE ((struct call_site){CALLER, CPU_THIS_FRAME})

#define MAX_EARLY_CALLS 256

struct early_call {
	struct span span;
	const void *caller;
	enum pages_state state;
	bool only_protects;
};

/* A built-in allocator often reserves all its addresses before the runtime has started. */
static struct {
	_Atomic bool is_over;
	_Atomic size_t count;
	struct early_call calls[MAX_EARLY_CALLS];
} early;

static long ask_kernel(long number, const void *address, size_t size, long c, long d, long e,
		       long f)
{
	long result = raw_system_call(number, (long)address, (long)size, c, d, e, f);

	if (result >= 0)
		return result;
	errno = (int)-result;
	return -1;
}

/* An allocator whose blocks are the heap is left out, since its mappings would count twice. */
static bool is_programs(const void *caller)
{
	const struct link_map *module = module_of(caller);

	return module != module_of(&next) && !(module && allocator_is_tracked(module));
}

/* The caller may be a clone with no thread-local storage, so that is touched last. */
static bool is_tracked(const void *caller)
{
	if (!this_process.tracking || !settings.hello.schema.tracks_mappings ||
	    !is_programs(caller) || (sandbox_allows(NEED_IDS) && !runtime_owns_process()) ||
	    this_thread.busy)
		return false;
	if (this_thread.locked)
		runtime_note_gap(GAP_SIGNAL_HANDLER);
	return !this_thread.locked;
}

/* Keeps a call for mmap_catch_up, if it is too early to record. */
static bool is_put_off(struct span span, enum pages_state state, bool only_protects,
		       const void *caller)
{
	size_t index;

	if (LIKELY(early.is_over) || (this_process.tracking && !this_thread.busy))
		return false;
	if ((index = early.count++) < MAX_EARLY_CALLS)
		early.calls[index] = (struct early_call){span, caller, state, only_protects};
	return true;
}

void mmap_catch_up(void)
{
	size_t count = early.count;

	if (!this_process.tracking || !settings.hello.schema.tracks_mappings)
		return;
	/* The calls that found no room may have undone any of the others. */
	if (count > MAX_EARLY_CALLS) {
		runtime_note_dropped(1);
		count = 0;
	}
	runtime_enter();
	for (const struct early_call *call = early.calls; call < early.calls + count; call++) {
		struct call_site site = {call->caller, NULL};

		if (!is_programs(call->caller))
			continue;
		if (call->only_protects)
			mappings_note_protected(call->span, call->state == PAGES_WRITABLE, site);
		else
			mappings_note_mapped(call->span, call->state, site);
	}
	runtime_leave();
	early.count = 0;
}

void mmap_end_start(void)
{
	early.is_over = true;
	mmap_catch_up();
}

static struct span span_of(const void *address, size_t size)
{
	return (struct span){(uintptr_t)address, (uintptr_t)address + roundup(size, PAGE_BYTES)};
}

/* A forked child without a table has counted nothing, so it has no reason to report. */
#define RECORD(statements)                       \
	do {                                     \
		KEEP_ERRNO;                      \
		runtime_enter();                 \
		statements;                      \
		runtime_leave();                 \
		if (this_process.table)          \
			delivery_check_if_due(); \
	} while (0)

static enum pages_state state_of(int protection, int flags)
{
	if (!(flags & MAP_ANONYMOUS))
		return PAGES_UNTRACKED;
	return protection & PROT_WRITE ? PAGES_WRITABLE : PAGES_RESERVED;
}

INTERPOSER void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	void *start = next.mmap ? next.mmap(address, size, protection, flags, fd, offset)
				: (void *)ask_kernel(SYS_mmap, address, size, protection, flags, fd,
						     offset);

	if (start != MAP_FAILED &&
	    !is_put_off(span_of(start, size), state_of(protection, flags), false, CALLER) &&
	    is_tracked(CALLER))
		RECORD(mappings_note_mapped(span_of(start, size), state_of(protection, flags),
					    SITE));
	return start;
}

EXPORT void *mmap64(void *address, size_t size, int protection, int flags, int fd, off_t offset)
	__attribute__((alias("mmap")));

INTERPOSER int munmap(void *address, size_t size)
{
	uint64_t serial = mappings_serial();
	int result = next.munmap ? next.munmap(address, size)
				 : (int)ask_kernel(SYS_munmap, address, size, 0, 0, 0, 0);

	if (result == 0 && !is_put_off(span_of(address, size), PAGES_UNTRACKED, false, CALLER) &&
	    serial && is_tracked(CALLER))
		RECORD(mappings_note_unmapped(span_of(address, size), serial));
	return result;
}

INTERPOSER int mprotect(void *address, size_t size, int protection)
{
	int result = next.mprotect
			     ? next.mprotect(address, size, protection)
			     : (int)ask_kernel(SYS_mprotect, address, size, protection, 0, 0, 0);

	if (result == 0 &&
	    !is_put_off(span_of(address, size), state_of(protection, MAP_ANONYMOUS), true,
			CALLER) &&
	    mappings_serial() && is_tracked(CALLER))
		RECORD(mappings_note_protected(span_of(address, size), protection & PROT_WRITE,
					       SITE));
	return result;
}

/* Like realloc, it ends the old mapping and begins a new one. */
INTERPOSER void *mremap(void *address, size_t old_size, size_t size, int flags, ...)
{
	uint64_t serial = mappings_serial();
	bool is_recorded = serial && is_tracked(CALLER);
	enum pages_state state = PAGES_UNTRACKED;
	void *wanted = NULL, *start;
	va_list rest;

	va_start(rest, flags);
	if (flags & (MREMAP_FIXED | MREMAP_DONTUNMAP))
		wanted = va_arg(rest, void *);
	va_end(rest);
	/* A size of 0 asks for a second view of shared pages, which is no new memory. */
	if (is_recorded && old_size)
		RECORD(state = mappings_state_at((uintptr_t)address));
	start = next.mremap ? next.mremap(address, old_size, size, flags, wanted)
			    : (void *)ask_kernel(SYS_mremap, address, old_size, (long)size, flags,
						 (long)wanted, 0);
	if (start == MAP_FAILED ||
	    is_put_off(span_of(address, old_size), PAGES_UNTRACKED, false, CALLER) || !is_recorded)
		return start;
	RECORD(mappings_note_unmapped(span_of(address, flags & MREMAP_DONTUNMAP ? 0 : old_size),
				      serial);
	       mappings_note_mapped(span_of(start, size), state, SITE));
	return start;
}

/*
 * libmemprofd: send the profile of your own allocator or arena to memprofd.
 *
 * Link with -lmemprofd. Functions return 0 or a negative errno, and may be called from any thread.
 * Only memprofd_flush and memprofd_close wait for the daemon. The library starts no thread: a
 * report goes out from the first call after each interval, so call memprofd_flush when you fall
 * idle. It uses malloc, and is not async-signal-safe. After fork, the child must connect anew.
 */
#ifndef MEMPROFD_H
#define MEMPROFD_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One process's profile, and its connection. */
struct memprofd;

/* Flags: what you measure beyond sizes and lifetimes. */
#define MEMPROFD_ACCESSES 1U   /* access counts */
#define MEMPROFD_HISTOGRAMS 2U /* histograms in the MIBs that you record */

/* Start from MEMPROFD_OPTIONS_INIT. A member left 0 or NULL takes its default. */
struct memprofd_options {
	size_t size;		   /* of this struct, so that it can grow */
	const char *service;	   /* default: the program's name */
	const char *const *labels; /* "KEY=VALUE" strings, then NULL */
	const char *runtime_dir;   /* default: where memprofctl looks */
	uint32_t interval_ms;	   /* default: 10000 */
	uint32_t flags;
};

#define MEMPROFD_OPTIONS_INIT                                           \
	{                                                               \
		sizeof(struct memprofd_options), NULL, NULL, NULL, 0, 0 \
	}

/*
 * Succeeds without a daemon too: the library connects whenever one appears. `options` may be NULL.
 */
int memprofd_connect(const struct memprofd_options *options, struct memprofd **profile);

/*
 * Names an ELF file, which is sent to the daemon for symbols. With a NULL `build_id` the file must
 * exist, and its id is read from it. -ENOSPC after 4,096 modules.
 */
int memprofd_module(struct memprofd *profile, const char *path, const void *build_id,
		    size_t build_id_size, uint32_t *module);

struct memprofd_frame {
	uint32_t module;  /* from memprofd_module, or 0 for none */
	uint64_t address; /* the return address, minus 1, minus the module's load bias */
};

/*
 * Names a call stack, innermost frame first; the same frames give the same id. Frames past 256 are
 * cut. After 65,536 stacks, every new one gets the id of one overflow stack.
 */
int memprofd_stack(struct memprofd *profile, const struct memprofd_frame *frames, size_t depth,
		   uint32_t *stack);

/* The same from return addresses in this process, as backtrace(3) gives them. Names modules too. */
int memprofd_backtrace(struct memprofd *profile, void *const *return_addresses, size_t depth,
		       uint32_t *stack);

/*
 * Records a block, known by its address until it is freed. An address in use is taken as freed
 * first. With 4,194,304 blocks live, a further one is counted as dropped: -ENOSPC.
 */
int memprofd_record_alloc(struct memprofd *profile, uint32_t stack, const void *address,
			  uint64_t size);

/* Adds to a live block's access count. Needs MEMPROFD_ACCESSES. -ENOENT for an unknown address. */
int memprofd_record_accesses(struct memprofd *profile, const void *address, uint64_t count);

/* -ENOENT for an unknown address. */
int memprofd_record_free(struct memprofd *profile, const void *address);

/* The fields of LLVM's MemInfoBlock, by its own numbers. Times are milliseconds. */
enum memprofd_tag {
	MEMPROFD_ALLOC_COUNT = 1,
	MEMPROFD_TOTAL_ACCESS_COUNT,
	MEMPROFD_MIN_ACCESS_COUNT,
	MEMPROFD_MAX_ACCESS_COUNT,
	MEMPROFD_TOTAL_SIZE,
	MEMPROFD_MIN_SIZE,
	MEMPROFD_MAX_SIZE,
	MEMPROFD_ALLOC_TIMESTAMP,
	MEMPROFD_DEALLOC_TIMESTAMP,
	MEMPROFD_TOTAL_LIFETIME,
	MEMPROFD_MIN_LIFETIME,
	MEMPROFD_MAX_LIFETIME,
	MEMPROFD_ALLOC_CPU_ID,
	MEMPROFD_DEALLOC_CPU_ID,
	MEMPROFD_NUM_MIGRATED_CPU,
	MEMPROFD_NUM_LIFETIME_OVERLAPS,
	MEMPROFD_NUM_SAME_ALLOC_CPU,
	MEMPROFD_NUM_SAME_DEALLOC_CPU,
	MEMPROFD_DATA_TYPE_ID,
	MEMPROFD_TOTAL_ACCESS_DENSITY,
	MEMPROFD_MIN_ACCESS_DENSITY,
	MEMPROFD_MAX_ACCESS_DENSITY,
	MEMPROFD_TOTAL_LIFETIME_ACCESS_DENSITY,
	MEMPROFD_MIN_LIFETIME_ACCESS_DENSITY,
	MEMPROFD_MAX_LIFETIME_ACCESS_DENSITY
};

struct memprofd_field {
	enum memprofd_tag tag;
	uint64_t value;
};

/*
 * Records blocks that were allocated and freed, as one MIB. The count and the total size are
 * required; a field left out is unknown. Access fields need MEMPROFD_ACCESSES, and a histogram
 * MEMPROFD_HISTOGRAMS. Buckets past 512 are left out.
 */
int memprofd_record_mib(struct memprofd *profile, uint32_t stack,
			const struct memprofd_field *fields, size_t field_count,
			const uint64_t *histogram, size_t buckets);

/*
 * Reports now, and waits up to `timeout_ms` until the daemon has stored everything. -ETIMEDOUT
 * loses nothing: it is sent later. -EPROTO if the daemon refused it; its log says why.
 */
int memprofd_flush(struct memprofd *profile, uint32_t timeout_ms);

/* As memprofd_flush, with a goodbye. Frees the profile whatever the result. NULL is allowed. */
int memprofd_close(struct memprofd *profile, uint32_t timeout_ms);

#ifdef __cplusplus
}
#endif

#endif

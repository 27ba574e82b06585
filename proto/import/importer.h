/* Turns files into messages for the daemon. `memprofctl import` and the spool share it. */
#pragma once

#include "proto/base/hash.h"
#include "proto/base/table.h"
#include "proto/import/binaries.h"
#include "proto/transport/channel.h"

struct import_source {
	const char *path;
	struct slice content;
	struct timespec modified;
	int64_t time_ms;    /* the time at which its data is stored */
	bool is_time_given; /* by the user, so that it outweighs a time within the file */
};

/* What another profiler's dump held. Those of one process have the same layout and pid. */
struct import_held {
	unsigned traits; /* enum dump_trait; 0 for every other kind of file */
	uint64_t layout;
	int64_t pid;
	struct tally allocated, live;
	bool is_anonymous; /* nothing in it tells its process from others of the program */
	bool lacks_program, lacks_library;
};

/* What a file held. importer_finish sets `skipped` and the totals. */
struct import_result {
	size_t dumps;	 /* 0 for sanitizer statistics */
	bool may_be_cut; /* stacks end where LLVM's runtime cuts them by default */
	bool lacks_binary;
	struct import_held held;
	size_t first_batch, batch_count;

	enum wire_skip skipped; /* 0 if any part of the file is new */
	int64_t allocs, alloc_bytes, checks;
};

struct import_batch {
	int64_t allocs, alloc_bytes, checks;
	enum wire_skip skipped;
};

struct importer;

/* Stores a whole file of memprofd's own, by other means than the channel. As importer_add. */
typedef int own_file_taker(struct importer *importer, const struct import_source *source,
			   struct import_batch *outcome, struct problem *problem);

struct importer {
	struct channel channel;
	struct binaries binaries;
	struct wire_hello names;  /* the labels, and the service unless that is empty */
	size_t size_limit;	  /* of a file, once inflated */
	own_file_taker *take_own; /* without it, such files are refused */

	/* The rest is the importer's own. */
	struct buf inflated;
	struct buf greeting; /* the last one sent */
	struct wire_schema schema;
	struct table modules, stacks;
	struct buf batch;
	struct buf batches; /* struct import_batch, by number */
};

/* The order in which to send files, since a dump is skipped once a later one is stored. */
static inline int import_order(struct timespec a_time, const char *a_name, struct timespec b_time,
			       const char *b_name)
{
	if (a_time.tv_sec != b_time.tv_sec)
		return ORDER(a_time.tv_sec, b_time.tv_sec);
	return a_time.tv_nsec != b_time.tv_nsec ? ORDER(a_time.tv_nsec, b_time.tv_nsec)
						: strverscmp(a_name, b_name);
}

/* Takes over the socket. The caller may then add binaries and set names. */
void importer_init(struct importer *importer, int socket, size_t size_limit);
void importer_free(struct importer *importer);

/*
 * Reads a file or a pipe to its end, replacing what `content` held. Returns 0, -EFBIG or another
 * negative errno.
 */
int importer_read(const struct importer *importer, int fd, struct buf *content,
		  struct problem *problem);

/*
 * Sends the whole file, or nothing if it is bad. Returns 0, -ENODATA if the file is truncated, or
 * another negative errno. After an error in `channel`, no further file can be sent.
 */
int importer_add(struct importer *importer, const struct import_source *source,
		 struct import_result *result, struct problem *problem);

/* Waits for the commit, and completes the results. False after an error in `channel`. */
bool importer_finish(struct importer *importer, struct import_result *results, size_t count);

/*
 * The sending half of the protocol, for the library and the runtime: it numbers batches, keeps them
 * until they are acknowledged, and reconnects. One thread at a time; only stream_wait blocks.
 */
#pragma once

#include <poll.h>

#include "client/lib/own_fd.h"
#include "proto/transport/places.h"
#include "proto/wire/wire.h"

/* With this much unacknowledged, a sender goes on merging instead of reporting. */
#define STREAM_QUEUE_LIMIT ((size_t)4 << 20)

struct stream {
	struct places places;
	struct wire_schema schema;
	int descriptor_floor; /* keeps our descriptors out of the program's way */
	struct own_fd socket;
	int64_t retry_ms;
	int error; /* why the last connection failed or ended */
	char refusal[256];

	struct buf definitions; /* the greeting and all that follows it on each connection */
	size_t definitions_sent;
	struct buf files; /* struct stream_file */
	struct buf file_paths;
	size_t files_sent;

	struct buf queue; /* unacknowledged batches */
	size_t queue_sent;
	size_t queue_promised; /* must go out before any further definition */
	int64_t last_number, acknowledged;
	bool wants_commit; /* set by the caller: a SYNC follows the queue, so the daemon commits at
			      once */
	int64_t report_ms;
	bool batch_open;
	size_t batch_start, batch_records;

	struct buf input;
	uint64_t progress; /* bytes ever moved, to tell a slow daemon from a stuck one */
};

enum stream_goal {
	STREAM_SENT,
	STREAM_ACKNOWLEDGED,
};

/* Every function that returns bool fails only for lack of memory, and then changes nothing. */
bool stream_init(struct stream *stream, const struct places *places,
		 const struct wire_hello *hello);
void stream_free(struct stream *stream);
void stream_new_process_id(uint8_t id[WIRE_PROCESS_ID_SIZE]);

bool stream_define_module(struct stream *stream, const struct wire_module *module);
bool stream_define_stack(struct stream *stream, const struct wire_stack *stack);

/* Takes over `file`. Once that is closed, `path` serves as long as it names the same file. */
void stream_attach_file(struct stream *stream, uint64_t module, struct own_fd file,
			const char *path);

/* A report is any number of records, cut into batches, and ends with the process's status. */
void stream_begin_report(struct stream *stream, int64_t time_ms);
bool stream_add_record(struct stream *stream, const struct record *record);
bool stream_end_report(struct stream *stream, const struct wire_status *status);

static inline bool stream_is_full(const struct stream *stream)
{
	return stream->queue.size >= STREAM_QUEUE_LIMIT;
}

bool stream_has_reached(const struct stream *stream, enum stream_goal goal);

/* Connects, reads and writes as far as that is possible at once. Not within a report. */
void stream_pump(struct stream *stream);

/* What to wait for before the next pump. Without a connection, the descriptor is -1. */
struct pollfd stream_events(const struct stream *stream);

/* Pumps until the goal, or until nothing has moved for `stall_ms`, or for `limit_ms` in all. */
bool stream_wait(struct stream *stream, enum stream_goal goal, int64_t stall_ms, int64_t limit_ms);

/* Closes every descriptor. The stream stays usable. */
void stream_release(struct stream *stream);

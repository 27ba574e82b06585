/* The messages on the ingest socket, as docs/protocol.md defines them. */
#pragma once

#include "proto/base/buf.h"
#include "proto/base/cursor.h"
#include "proto/model/gaps.h"
#include "proto/model/limits.h"
#include "proto/model/record.h"
#include "proto/model/residency.h"
#include "proto/model/series.h"
#include "proto/model/stats.h"

#define WIRE_VERSION 1
#define WIRE_MAGIC "MEMPROFD"
#define WIRE_HEADER_SIZE 5
#define WIRE_DIGEST_SIZE 16

#define WIRE_MAX_PAYLOAD (1U << 20)
#define WIRE_MAX_RECORDS 4096
#define WIRE_MAX_STACKS (1U << 20)

enum wire_type {
	WIRE_HELLO = 1,
	WIRE_MODULE = 2,
	WIRE_FILE = 3,
	WIRE_STACK = 4,
	WIRE_BATCH = 5,
	WIRE_SYNC = 6,
	WIRE_NAMES = 7,
	WIRE_DUMP = 8,
	WIRE_WELCOME = 64,
	WIRE_ACK = 65,
	WIRE_SYNCED = 66,
	WIRE_ERROR = 67,
	WIRE_SKIPPED = 68,
	WIRE_FIRST_OPTIONAL = 128, /* from here on, a type that the reader lacks is skipped */
	WIRE_TABLE = 128,
	WIRE_READ_NOW = 129,
	WIRE_RELAYED = 130,
	WIRE_ROLLUP = 148,
	WIRE_WORKING = 192,
};

/* Why an imported batch was not stored. */
enum wire_skip {
	WIRE_SKIP_DUPLICATE = 1,
	WIRE_SKIP_EXPIRED = 2,
	WIRE_SKIP_OLDER = 3, /* than a stored dump of its process */
};

struct wire_message {
	unsigned type;
	struct slice payload;
};

/* What the records of a stream hold. */
struct wire_schema {
	int64_t sample_bytes; /* 0: every allocation */
	bool histograms;
	bool imported; /* from files, not from a running process */
	bool tracks_mappings, tracks_idle;
	unsigned dump_traits; /* enum dump_trait; only for an import */
	size_t count;
	uint8_t tags[WIRE_MAX_SCHEMA]; /* 0 stands for a tag that this release lacks */
};

/* Whether a record's tallies have variances. Even with every block, only some are watched. */
static inline bool wire_is_sampled(const struct wire_schema *schema, const struct record *record)
{
	return schema->sample_bytes || MEMORY_IS_IN(record->memory, KINDS_OF_IDLE);
}

struct wire_label {
	struct slice key, value;
};

struct wire_hello {
	uint8_t process_id[WIRE_PROCESS_ID_SIZE];
	int64_t started_ms;
	struct slice service, program, build_id;
	size_t label_count;
	struct wire_label labels[WIRE_MAX_LABELS];
	struct wire_schema schema;
};

struct wire_module {
	uint64_t id;
	struct slice build_id, path;
	bool has_code_address;
	uint64_t code_address; /* of its executable segment */
};

struct wire_frame {
	uint64_t module; /* 0: in no module */
	uint64_t address;
};

struct wire_stack {
	uint64_t id;
	bool cut; /* outer frames are missing */
	size_t depth;
	struct wire_frame frames[WIRE_MAX_DEPTH];
};

enum wire_ending {
	WIRE_RUNNING = 0,
	WIRE_GOODBYE = 1,
	WIRE_EXEC = 2, /* a later batch takes it back: the exec failed */
	WIRE_GONE = 3, /* without a goodbye; only the daemon's own reading of a table says so */
};

/* What a report says about the process as a whole. */
struct wire_status {
	enum wire_ending ending;
	int64_t exit_status; /* or UNKNOWN */
	int64_t dropped;     /* allocations so far that no record will hold */
	int64_t gaps;
	bool has_stats, has_residency;
	struct stats stats;
	struct residency residency;
};

#define WIRE_STATUS_RUNNING ((struct wire_status){.ending = WIRE_RUNNING, .exit_status = UNKNOWN})

struct wire_batch {
	int64_t number;
	int64_t time_ms;
	struct wire_status status;  /* complete once wire_next_record has found the end */
	struct slice digest;	    /* likewise; of an imported batch */
	bool has_status, is_totals; /* likewise */
	struct cursor sections;
};

/* The bits that docs/protocol.md gives for flags, parts and sections. */
enum {
	WIRE_HELLO_HISTOGRAMS = 1,
	WIRE_HELLO_IMPORT = 2,
	WIRE_HELLO_DUMP_SHIFT = 8,
	WIRE_SYNC_WANTS_SIGNS = 1,
	WIRE_TRACKS_MAPPINGS = 1,
	WIRE_TRACKS_IDLE = 2,
	WIRE_STACK_CUT = 1,
	WIRE_PART_ALLOCATED = 1,
	WIRE_PART_FREED = 2,
	WIRE_PART_LIVE = 4,
	WIRE_SECTION_RECORD = 1,
	WIRE_SECTION_STATUS = 2,
	WIRE_SECTION_STATS = 3,
	WIRE_SECTION_DIGEST = 4,
	WIRE_SECTION_CHECKS = 5,
	WIRE_SECTION_TOTALS = 6,
	WIRE_SECTION_PEAK = 16,
	WIRE_SECTION_RESIDENCY = 20,
	WIRE_SECTION_MAPPINGS = 24,
	WIRE_SECTION_INHERITED = 25,
	WIRE_SECTION_WATCHED = 26,
	WIRE_SECTION_IDLE = 27,
};

/* Between a schema and a mask with bit (tag - 1) for each field. */
void wire_schema_set_fields(struct wire_schema *schema, uint32_t fields);
uint32_t wire_schema_fields(const struct wire_schema *schema);

/* Encoding. wire_begin returns the message's offset, for wire_end. */
size_t wire_begin(struct buf *out, enum wire_type type);
void wire_end(struct buf *out, size_t start);

/* A whole message whose payload is `count` varints: FILE, SYNC or a reply other than ERROR. */
void wire_put_numbers(struct buf *out, enum wire_type type, const uint64_t *numbers, size_t count);
void wire_put_error(struct buf *out, const char *text);
void wire_put_hello(struct buf *out, const struct wire_hello *hello);
void wire_put_module(struct buf *out, const struct wire_module *module);
void wire_put_stack(struct buf *out, const struct wire_stack *stack);
size_t wire_begin_batch(struct buf *out, int64_t number, int64_t time_ms);
/* A batch whose records hold totals since the process began. */
size_t wire_begin_totals(struct buf *out, int64_t number, int64_t time_ms);
void wire_put_record(struct buf *out, const struct wire_schema *schema,
		     const struct record *record);
void wire_put_status(struct buf *out, const struct wire_status *status);
void wire_put_digest(struct buf *out, const void *digest);
void wire_put_peak(struct buf *out, enum peak_part part, uint64_t stack, const struct peak *peak);
void wire_put_checks(struct buf *out, uint64_t stack, const struct checks *checks);

/*
 * Decoding. Slices point into the input. A decoder returns NULL, or what is wrong in words.
 * wire_next_message returns 1 and moves past a message, 0 if it is incomplete, -1 if too large.
 */
int wire_next_message(struct cursor *in, struct wire_message *message);
const char *wire_get_hello(struct slice payload, struct wire_hello *hello);
const char *wire_get_module(struct slice payload, struct wire_module *module);
const char *wire_get_stack(struct slice payload, struct wire_stack *stack);
const char *wire_get_batch(struct slice payload, struct wire_batch *batch);

/* *record must be clear, and the caller clears it again. At the end, *found is false. */
const char *wire_next_record(struct wire_batch *batch, const struct wire_schema *schema,
			     struct record *record, bool *found);

/* Points a new label at the two halves of KEY=VALUE. */
const char *wire_add_label(struct wire_hello *hello, const char *text);

/* The rules for a service name and labels, which senders check before they start. */
const char *wire_check_names(const struct wire_hello *hello);

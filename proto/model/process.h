/* A profiled process. */
#pragma once

#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/model/series.h"

/* The numbers are in the fleet protocol, and the names in the database and in answers. */
enum process_state {
	PROCESS_RUNNING,
	PROCESS_DISCONNECTED,
	PROCESS_EXITED,
	PROCESS_REPLACED, /* by exec */
	PROCESS_LOST,	  /* gone without a goodbye */
};

static const char *const process_state_names[] = {"running", "disconnected", "exited", "replaced",
						  "lost"};

/* PROCESS_LOST for NULL, or for a name that is none. */
static inline enum process_state process_state_named(const char *name)
{
	enum process_state state = PROCESS_RUNNING;

	while (state < PROCESS_LOST && (!name || strcmp(name, process_state_names[state]) != 0))
		state++;
	return state;
}

/* These never change. */
#define PROCESS_CONSTANTS(X)                         \
	X(program, TEXT, (int64_t)4 * WIRE_MAX_PATH) \
	X(pid, OPTIONAL, INT64_MAX)                  \
	X(started_ms, COUNT, TIME_MAX_MS)

/*
 * These are as of its last report. `batch` is that report's number, and `gaps` is a mask of GAPS.
 */
#define PROCESS_VARIABLES(X)                \
	X(reported_ms, COUNT, TIME_MAX_MS)  \
	X(ended_ms, OPTIONAL, TIME_MAX_MS)  \
	X(state, STATE, PROCESS_LOST)       \
	X(exit_status, OPTIONAL, INT64_MAX) \
	X(batch, COUNT, INT64_MAX)          \
	X(dropped, COUNT, INT64_MAX)        \
	X(gaps, COUNT, INT64_MAX)

/* In the order of the fleet protocol, so new fields go last. */
#define PROCESS_FIELDS(X) PROCESS_CONSTANTS(X) PROCESS_VARIABLES(X)

struct process {
	uint8_t token[WIRE_PROCESS_ID_SIZE];
	int64_t row;		     /* once it has been read from a database */
	const struct series *series; /* likewise */
	PROCESS_FIELDS(FIELD_MEMBER)
};

extern const struct fields process_fields;

/* Whether it ended without a goodbye. A process that is known only from dumps never says one. */
static inline bool process_was_killed(const struct process *process)
{
	return process->state == PROCESS_LOST && !series_dump_traits(process->series);
}

/* Half of the token names a process in answers. The whole would let its reader speak for it. */
struct process_id {
	char text[WIRE_PROCESS_ID_SIZE + 1];
};

static inline struct process_id process_id_of(const struct process *process)
{
	struct process_id id;

	text_hex(id.text, process->token, WIRE_PROCESS_ID_SIZE / 2);
	return id;
}

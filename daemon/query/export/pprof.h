/* Builds pprof's Profile message. It keeps all that it needs, so it can outlast a report. */
#pragma once

#include "daemon/query/engine/scope.h"

struct pprof {
	struct table strings, mappings, functions, locations;
	struct buf tables;   /* the strings, functions and locations, encoded */
	struct buf of_frame; /* the location that starts at each of this report's named frames */
	struct buf scratch;
	bool failed;
};

struct pprof_header {
	const struct metric
		*types[METRIC_COUNT + 1]; /* those that the samples have; ends with NULL */
	const struct metric *default_type;
	int64_t time_ms, duration_ms;
	bool has_changes; /* the figures are all known, and may be negative */
};

void pprof_init(struct pprof *pprof);
void pprof_free(struct pprof *pprof);

/* Before the stacks of each report. */
void pprof_begin(struct pprof *pprof, const struct scope *scope);

/* Appends a context's locations, in the form that pprof_put_sample takes. */
void pprof_put_stack(struct pprof *pprof, struct buf *out, struct stacks *stacks, int64_t context);
void pprof_put_sample(struct buf *samples, struct slice stack, const struct figures *figures,
		      const struct pprof_header *header);

/* Makes the report's body, compressed, and frees the samples. */
void pprof_finish(struct pprof *pprof, const struct scope *scope, const struct pprof_header *header,
		  struct buf *samples);

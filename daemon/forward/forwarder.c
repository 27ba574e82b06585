#include "daemon/forward/forwarder.h"

#include <errno.h>
#include <stdlib.h>

static int forward(void *upstream, struct problem *problem)
{
	return upstream_forward(upstream, problem);
}

/* The first commit gives the database its identity. */
static void commit_nothing(struct db *db UNUSED, uint64_t epoch UNUSED, void *argument UNUSED)
{
}

int forwarder_start(const struct daemon *daemon, struct forwarder **out, struct problem *problem)
{
	struct forwarder *forwarder = calloc(1, sizeof *forwarder);
	int rc;

	if (!forwarder)
		return problem_set(problem, -ENOMEM, "out of memory");
	forwarder->periodic =
		(struct periodic){.what = "forward",
				  .task = forward,
				  .argument = &forwarder->upstream,
				  .interval_ms = &daemon->config->forward_interval_ms};
	writer_call(daemon->writer, commit_nothing, NULL);
	if ((rc = upstream_open(&forwarder->upstream, daemon, &forwarder->periodic.cancelled,
				problem)) == 0 &&
	    (rc = periodic_start(&forwarder->periodic, "forwarder", problem)) == 0) {
		*out = forwarder;
		return 0;
	}
	upstream_close(&forwarder->upstream);
	free(forwarder);
	return rc;
}

void forwarder_stop(struct forwarder *forwarder)
{
	periodic_stop(&forwarder->periodic);
	upstream_close(&forwarder->upstream);
	free(forwarder);
}

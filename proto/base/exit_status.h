/* How memprofd and memprofctl end. */
#pragma once

enum exit_status {
	EXIT_DONE = 0,
	EXIT_FAILED = 1,
	EXIT_USAGE = 2,
	EXIT_ABOVE_THRESHOLD = 3, /* of --fail-above */
};

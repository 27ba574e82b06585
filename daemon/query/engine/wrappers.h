/* Functions that allocate only on behalf of their callers, and so are never the site. */
#pragma once

#include "daemon/query/engine/frame_globs.h"

enum wrapper {
	WRAPPER_NONE,
	WRAPPER_LIBRARY,   /* the standard library of C++ or Rust, which may call the user's code */
	WRAPPER_ALLOCATOR, /* all that it calls in its own module is part of it */
};

struct wrappers {
	char *list;	/* the setting, cut into the globs */
	struct buf own; /* const char * */
	struct buf scratch;
};

/* `setting` lists more globs, and may be NULL. False without memory; free them in either case. */
bool wrappers_init(struct wrappers *wrappers, const char *setting);
void wrappers_free(struct wrappers *wrappers);

/* `linkage_name` may be NULL. */
enum wrapper wrappers_judge(struct wrappers *wrappers, const struct frame_names *frame,
			    const char *linkage_name);

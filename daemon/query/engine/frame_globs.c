#include "daemon/query/engine/frame_globs.h"

#include <fnmatch.h>

#include "proto/base/function_name.h"
#include "proto/request/filter.h"

/* The rest of a glob that starts with "KIND:". A second colon makes it a C++ name instead. */
static const char *after_prefix(const char *glob, const char *prefix)
{
	size_t size = strlen(prefix);

	return strncmp(glob, prefix, size) == 0 && glob[size] != ':' ? glob + size : NULL;
}

static bool matches(const char *glob, const struct frame_names *frame, const char *start,
		    const char *plain)
{
	const char *rest;

	if ((rest = after_prefix(glob, "module:")))
		return frame->module && filter_matches(rest, frame->module);
	if ((rest = after_prefix(glob, "file:")))
		return frame->file && filter_matches(rest, frame->file);
	/*
	 * Arguments are matched only by a glob with ( or < in it. Otherwise *json* would match
	 * every function that takes a JSON argument.
	 */
	return strcmp(glob, frame->function) == 0 || strcmp(glob, plain) == 0 ||
	       fnmatch(glob, strpbrk(glob, "(<") ? start : plain, 0) == 0;
}

bool frame_globs_match(const char *const *globs, size_t count, const struct frame_names *frame,
		       struct buf *scratch)
{
	const char *start = function_name_start(frame->function), *plain;

	buf_truncate(scratch, 0);
	function_name_put_plain(scratch, frame->function);
	plain = buf_text(scratch);
	for (size_t i = 0; i < count; i++)
		if (matches(globs[i], frame, start, plain))
			return true;
	return false;
}

#include "proto/formats/sanstats.h"

#include <errno.h>

#include "proto/formats/plain_text.h"
#include "proto/model/limits.h"

#define KIND_BITS 3

/* The text up to the next NUL or the end. Empty if it cannot be a path. */
static struct slice path_at(const struct cursor *in)
{
	struct slice path = {in->at, in->left ? strnlen((const char *)in->at, in->left) : 0};

	return path.size <= WIRE_MAX_PATH && text_is_plain(path) ? path : (struct slice){0};
}

bool sanstats_is_in(struct slice bytes)
{
	struct cursor in = cursor_over(bytes);
	uint64_t width = cursor_fixed(&in, 1);

	return (width == 4 || width == 8) && (!in.left || path_at(&in).size);
}

static void read_records(struct buf *entries, struct cursor *in, const char *module, size_t width)
{
	size_t count_bits = 8 * width - KIND_BITS;

	for (;;) {
		uint64_t address = cursor_fixed(in, width), word = cursor_fixed(in, width);
		struct sanstats_entry entry = {
			module,
			address - 1,
			{(int64_t)(word >> count_bits),
			 (int64_t)(word & (((uint64_t)1 << count_bits) - 1))}};

		if (in->failed || (!address && !word))
			return;
		buf_put(entries, &entry, sizeof entry);
	}
}

int sanstats_read(struct buf *entries, struct slice bytes, struct problem *problem)
{
	struct cursor in = cursor_over(bytes);
	size_t width = cursor_fixed(&in, 1) == 4 ? 4 : 8;

	if (!sanstats_is_in(bytes))
		return problem_set(problem, -EINVAL, "it holds no sanitizer statistics");
	do {
		struct slice path = path_at(&in);

		if (in.left && !path.size)
			return problem_set(problem, -EINVAL, "it is damaged: a module has no path");
		cursor_take(&in, path.size + 1);
		read_records(entries, &in, (const char *)path.data, width);
	} while (in.left);
	if (in.failed)
		return problem_set(problem, -ENODATA,
				   "it is truncated within a module's statistics");
	return entries->failed ? problem_set(problem, -ENOMEM, "out of memory") : 0;
}

const char *sanstats_kind_name(int64_t kind)
{
	static const char *const names[CHECK_KIND_COUNT] = {
		"cfi-vcall", "cfi-nvcall", "cfi-derived-cast", "cfi-unrelated-cast",
		"cfi-icall", "unknown-5",  "unknown-6",	       "unknown-7"};

	return names[kind & (CHECK_KIND_COUNT - 1)];
}

#include "client/ctl/print/site.h"

#include <inttypes.h>
#include <stdlib.h>

#include "client/ctl/print/human.h"
#include "client/ctl/print/output.h"
#include "client/ctl/print/width.h"
#include "proto/base/function_name.h"
#include "proto/base/text.h"

#define FRAMES_IN_FULL 6
#define MAX_STEPS 64
#define ROWS_COMPARED 100 /* on each side of a row */
#define LEAST_ROWS_FOR_HINT 4
#define NARROWEST_CALLER 8
#define ELIDED " < …"

/*
 * A cell's detail has a line "NAME\tPLACE\n" for the site and each named caller. Callers without
 * symbols tell the reader nothing, so each run of them is one line with no name.
 */
struct step {
	const char *name, *place; /* the site's "file.c:12"; a caller's line; or "" */
	bool tells_apart;	  /* here the row parts from another */
	bool by_line;		  /* from one that has the same function here */
	bool shown;
};

struct path {
	struct step steps[MAX_STEPS];
	size_t count;
	size_t site_parts;   /* for function_name_put_short */
	size_t caller_width; /* the most for each */
};

static bool is_named(json_t *frame)
{
	return text_at(frame, "function");
}

static json_t *frame_at(json_t *row, size_t step)
{
	json_t *frames = json_object_get(row, "frames");
	size_t site = (size_t)MAX(number_at(row, "site"), 0);
	const char *inner = text_at(json_array_get(frames, site + step - 1), "function");

	/* The callers of main are the same in every program. */
	return step && inner && strcmp(inner, "main") == 0 ? NULL
							   : json_array_get(frames, site + step);
}

static bool has_line(json_t *frame)
{
	return text_at(frame, "file") && number_at(frame, "line") != UNKNOWN;
}

static void put_in_full(struct buf *out, json_t *row)
{
	bool has_name = false;
	size_t step = 0;
	json_t *frame;

	for (; step < FRAMES_IN_FULL && (frame = frame_at(row, step)); step++) {
		buf_put_text(out, step ? " < " : "");
		human_put_function(out, frame, true);
		if (!step && has_line(frame))
			buf_printf(out, " (%s:%" PRId64 ")", text_basename(text_at(frame, "file")),
				   number_at(frame, "line"));
		has_name |= is_named(frame);
	}
	if (step < FRAMES_IN_FULL || !frame_at(row, step))
		return;
	while (!has_name && (frame = frame_at(row, step)) && !is_named(frame))
		step++;
	buf_put_text(out, has_name || step > FRAMES_IN_FULL ? ELIDED : "");
	if (!has_name && frame) {
		buf_put_text(out, " < ");
		human_put_function(out, frame, true);
	}
}

static void put_step(struct buf *out, json_t *frame, bool is_site)
{
	struct buf name = {0};

	if (is_named(frame))
		function_name_put_plain(&name, text_at(frame, "function"));
	else if (is_site)
		human_put_function(&name, frame, true);
	text_put_printable(out, buf_text(&name));
	buf_put_byte(out, '\t');
	if (is_site && has_line(frame)) {
		text_put_printable(out, text_basename(text_at(frame, "file")));
		buf_put_byte(out, ':');
	}
	if (name.size && has_line(frame))
		buf_printf(out, "%" PRId64, number_at(frame, "line"));
	buf_put_byte(out, '\n');
	buf_free(&name);
}

static void put_detail(struct buf *out, json_t *row)
{
	bool in_unnamed = false;
	json_t *frame;

	for (size_t step = 0; (frame = frame_at(row, step)); step++) {
		if (is_named(frame) || !in_unnamed)
			put_step(out, frame, !step);
		in_unnamed = step && !is_named(frame);
	}
}

void site_cell(struct grid *grid, json_t *row)
{
	struct buf text = {0};

	if (grid_takes_details(grid)) {
		put_detail(&text, row);
		grid_detail(grid, buf_text(&text));
		buf_truncate(&text, 0);
	}
	put_in_full(&text, row);
	grid_cell(grid, text.size ? buf_text(&text) : "[stack not recorded]");
	buf_free(&text);
}

void site_cell_of_group(struct grid *grid, json_t *row)
{
	struct buf text = {0};

	buf_printf(&text, "%s < ", text_at(row, "key"));
	function_name_put_brief(&text, text_at(row, "caller"));
	if (json_is_true(json_object_get(row, "has_other_callers")))
		buf_put_text(&text, " and others");
	grid_cell(grid, buf_text(&text));
	buf_free(&text);
}

static void mark_parting(struct path *path, const char *own, const char *other)
{
	size_t step = 0;
	bool past_name = false;

	for (; *own && *own == *other; own++, other++) {
		step += *own == '\n';
		past_name = *own == '\t' || (past_name && *own != '\n');
	}
	if (step && step < path->count && path->steps[step].name[0]) {
		path->steps[step].tells_apart = true;
		path->steps[step].by_line |= past_name && path->steps[step].place[0];
	}
}

/* Without symbols, "libz.so.1+0x1234" is shortened to "libz+0x1234". */
static void put_site_name(struct buf *out, const char *name, size_t parts)
{
	const char *suffix = strstr(name, ".so"), *address = suffix ? strstr(suffix, "+0x") : NULL;

	if (address && parts != SIZE_MAX)
		buf_printf(out, "%.*s%s", (int)(suffix - name), name, address);
	else
		function_name_put_short(out, name, parts);
}

static void put_path(struct buf *out, const struct path *path)
{
	const struct step *site = path->steps;
	struct buf name = {0};

	buf_truncate(out, 0);
	put_site_name(out, site->name, path->site_parts);
	if (site->place[0])
		buf_printf(out, " (%s)", site->place);
	for (const struct step *step = site + 1; step < site + path->count; step++) {
		if (!step->shown)
			continue;
		buf_put_text(out, step[-1].shown ? " < " : ELIDED " < ");
		buf_truncate(&name, 0);
		function_name_put_short(&name, step->name, 2);
		if (step->by_line)
			buf_printf(&name, ":%s", step->place);
		text_put_within(out, buf_text(&name), path->caller_width, true);
	}
	buf_free(&name);
}

static bool fits(struct buf *out, const struct path *path, size_t width)
{
	put_path(out, path);
	return text_width(buf_text(out)) <= width;
}

/* Shows one more caller if there is room. */
static bool show(struct buf *out, struct path *path, size_t step, size_t width)
{
	if (step < path->count && path->steps[step].name[0] && !path->steps[step].shown) {
		path->steps[step].shown = true;
		return path->steps[step].shown = fits(out, path, width);
	}
	return true;
}

static size_t nearest_caller(const struct path *path)
{
	return path->count > 1 && !path->steps[1].name[0] ? 2 : 1;
}

/* Starts anew with the site, and its nearest named caller if it has no line. False if too wide. */
static bool show_site(struct buf *out, struct path *path, size_t site_parts, size_t width)
{
	path->site_parts = site_parts;
	for (size_t step = 0; step < path->count; step++)
		path->steps[step].shown = !step;
	return fits(out, path, width) &&
	       (path->steps[0].place[0] || show(out, path, nearest_caller(path), width));
}

/* The outermost comes first, since it parts the row from its closest twin. False if too wide. */
static bool show_partings(struct buf *out, struct path *path, size_t width)
{
	size_t last = path->count;
	bool all;

	while (--last && !path->steps[last].tells_apart)
		;
	all = show(out, path, last, width);
	for (size_t step = 1; step < last; step++)
		all &= !path->steps[step].tells_apart || show(out, path, step, width);
	return show(out, path, nearest_caller(path), width) && all;
}

static void choose(struct buf *out, struct path *path, size_t width)
{
	if (!show_site(out, path, SIZE_MAX, width) || !show_partings(out, path, width)) {
		bool done = show_site(out, path, 2, width) || show_site(out, path, 1, width);

		for (size_t room = width; !done && room >= NARROWEST_CALLER; room--) {
			path->caller_width = room;
			done = show_site(out, path, 1, width);
		}
		show_partings(out, path, width);
	}
	for (size_t step = 1; step < path->count && show(out, path, step, width); step++)
		;
}

/* The last resort for a site that does not fit alone: the file gives way, then the name. */
static void put_squeezed(struct buf *out, const struct step *site, size_t width)
{
	const char *line = strrchr(site->place, ':');
	size_t name_room = width - MIN(width, line ? strlen(line) : 0);
	struct buf name = {0};

	put_site_name(&name, site->name, 1);
	buf_truncate(out, 0);
	if (line && text_width(buf_text(&name)) + strlen(" ()") + strlen(line) + 2 <= width) {
		buf_printf(out, "%s (", buf_text(&name));
		text_put_within(out, site->place, width - text_width(buf_text(out)) - 1, true);
		buf_put_byte(out, ')');
	} else {
		text_put_within(out, buf_text(&name), MAX(name_room, 1), !line);
		buf_put_text(out, line ? line : "");
	}
	buf_free(&name);
}

static void shorten(struct buf *out, const char *text, const struct grid_details *details,
		    size_t row, size_t width)
{
	char *copy = row < details->count ? strdup(details->all[row]) : NULL, *rest = copy;
	struct path path = {.caller_width = SIZE_MAX};

	for (; rest && *rest && path.count < MAX_STEPS; path.count++) {
		path.steps[path.count].name = strsep(&rest, "\t");
		path.steps[path.count].place = strsep(&rest, "\n");
	}
	if (path.count) {
		for (size_t other = row - MIN(row, ROWS_COMPARED);
		     other < MIN(details->count, row + ROWS_COMPARED); other++)
			mark_parting(&path, details->all[row], details->all[other]);
		choose(out, &path, width);
		if (!fits(out, &path, width))
			put_squeezed(out, path.steps, width);
		else if (!path.steps[path.count - 1].shown &&
			 text_width(buf_text(out)) + text_width(ELIDED) <= width)
			buf_put_text(out, ELIDED);
	} else {
		buf_put_text(out, text);
	}
	free(copy);
}

void site_column(struct grid *grid, const char *title)
{
	grid_shortened_column(grid, title, shorten);
}

/* How many rows have the same function as their site, provided that their callers differ. */
static size_t rows_sharing_site(const struct grid_details *details, const char *own)
{
	size_t size = strcspn(own, "\t") + 1, count = 0;
	bool callers_differ = false;

	for (size_t i = 0; i < details->count && own[0]; i++) {
		if (strncmp(own, details->all[i], size) != 0)
			continue;
		count++;
		callers_differ |= strcmp(strchr(own, '\n'), strchr(details->all[i], '\n')) != 0;
	}
	return callers_differ ? count : 0;
}

void site_suggest_skip(const struct grid *grid)
{
	struct grid_details details;

	grid_details(grid, &details);
	for (size_t i = 0; i < details.count / 2 && details.count >= LEAST_ROWS_FOR_HINT; i++) {
		size_t count = rows_sharing_site(&details, details.all[i]);
		int size = (int)strcspn(details.all[i], "\t");

		if (2 * count > details.count) {
			fflush(stdout);
			fprintf(stderr,
				"hint: %zu of %zu rows have one site; if it is a wrapper, add --skip '%.*s'\n",
				count, details.count,
				(int)MIN((size_t)size, strcspn(details.all[i], "'")),
				details.all[i]);
			return;
		}
	}
}

#include "daemon/query/export/csv.h"

#include <stdlib.h>

#include "proto/base/text.h"

/* Each row is first flattened into an object whose keys are the columns, as in "mib.MinSize". */
struct flattening {
	json_t *cells;
	struct buf name;
};

static void flatten(struct flattening *flat, json_t *object);

static void put_frame(struct buf *out, json_t *frame)
{
	const char *function = json_string_value(json_object_get(frame, "function"));
	const char *module = json_string_value(json_object_get(frame, "module"));

	if (!function && module)
		buf_printf(out, "%s+%s", module,
			   json_string_value(json_object_get(frame, "address")));
	else
		buf_put_text(out, function ? function : "[unknown]");
}

static void flatten_frames(json_t *cells, json_t *row, json_t *frames)
{
	size_t site = (size_t)json_integer_value(json_object_get(row, "site"));
	static const char *const site_keys[] = {"function", "file", "line", "module"};
	struct buf stack = {0};
	json_t *frame;
	size_t index;

	for (size_t i = 0; i < COUNT_OF(site_keys); i++) {
		json_t *value = json_object_get(json_array_get(frames, site), site_keys[i]);

		json_object_set(cells, site_keys[i], value ? value : json_null());
	}
	json_array_foreach (frames, index, frame) {
		buf_put_text(&stack, index ? " < " : "");
		put_frame(&stack, frame);
	}
	if (!stack.size && json_is_true(json_object_get(row, "cut")))
		buf_put_text(&stack, OVERFLOW_NAME);
	json_object_set_new(cells, "stack", json_string(buf_text(&stack)));
	buf_free(&stack);
}

/* So that the columns are the same whether or not any row has a MIB. */
static void flatten_no_mib(struct flattening *flat)
{
	json_t *mib = json_object();

	for (size_t i = 0; i < MIB_FIELD_COUNT; i++)
		json_object_set_new(mib, mib_fields[i].name, json_null());
	json_object_set_new(mib, "AccessHistogram", json_null());
	flatten(flat, mib);
	json_decref(mib);
}

static void flatten(struct flattening *flat, json_t *object)
{
	size_t start = flat->name.size;
	const char *key;
	json_t *value;

	json_object_foreach (object, key, value) {
		buf_printf(&flat->name, "%s%s", start ? "." : "", key);
		if (json_is_object(value))
			flatten(flat, value);
		else if (!start && strcmp(key, "mib") == 0)
			flatten_no_mib(flat);
		else if (!start && strcmp(key, "frames") == 0)
			flatten_frames(flat->cells, object, value);
		else
			json_object_set(flat->cells, buf_text(&flat->name), value);
		flat->name.size = start;
	}
}

/* A spreadsheet takes a cell that starts with an apostrophe for text, never for a formula. */
static void put_text(struct buf *out, const char *text)
{
	struct buf printable = {0};
	char first = text[strspn(text, " ")];
	bool quoted = strpbrk(text, "\",;");

	text_put_printable(&printable, text);
	buf_put_text(out, quoted ? "\"" : "");
	buf_put_text(out, first && strchr("=+-@", first) ? "'" : "");
	for (const char *at = buf_text(&printable); *at; at++) {
		if (*at == '"')
			buf_put_byte(out, '"');
		buf_put(out, at, 1);
	}
	buf_put_text(out, quoted ? "\"" : "");
	out->failed |= printable.failed;
	buf_free(&printable);
}

static void put_cell(struct buf *out, json_t *value)
{
	char *text;

	if (!value || json_is_null(value))
		return;
	if (json_is_string(value)) {
		put_text(out, json_string_value(value));
		return;
	}
	text = json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT | JSON_REAL_PRECISION(10));
	if (text && json_is_array(value))
		put_text(out, text);
	else if (text)
		buf_put_text(out, text);
	free(text);
}

/* Without cells, the line of titles. */
static void put_line(struct buf *out, json_t *columns, json_t *cells)
{
	size_t left = json_object_size(columns);
	const char *name;
	json_t *unused;

	json_object_foreach (columns, name, unused) {
		if (cells)
			put_cell(out, json_object_get(cells, name));
		else
			put_text(out, name);
		buf_put_byte(out, --left ? ',' : '\n');
	}
}

void csv_replace_result(struct report *report)
{
	static const char *const summary_keys[] = {"warnings", "empty"};
	json_t *rows = json_incref(json_object_get(report->result, "rows")), *row;
	json_t *columns = json_object(), *summary = json_object();
	struct flattening flat = {0};
	size_t index;

	for (size_t i = 0; i < COUNT_OF(summary_keys); i++) {
		json_object_set(summary, summary_keys[i],
				json_object_get(report->result, summary_keys[i]));
		json_object_del(report->result, summary_keys[i]);
	}
	if (!rows)
		rows = json_pack("[O]", report->result);
	json_array_foreach (rows, index, row) {
		flat.cells = json_object();
		flatten(&flat, row);
		json_object_update_missing(columns, flat.cells);
		json_array_set_new(rows, index, flat.cells);
	}
	put_line(&report->body, columns, NULL);
	json_array_foreach (rows, index, row)
		put_line(&report->body, columns, row);
	report->body.failed |= flat.name.failed;
	report->content_type = "text/csv; charset=utf-8";
	json_decref(report->result);
	report->result = summary;
	buf_free(&flat.name);
	json_decref(columns);
	json_decref(rows);
}

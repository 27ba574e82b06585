#include "daemon/query/engine/csv.h"

#include <inttypes.h>
#include <stdlib.h>

#include "daemon/query/engine/json.h"
#include "daemon/query/engine/rows.h"
#include "proto/base/text.h"

struct line {
	struct row_writer *rows;
	struct buf cells; /* json_t *, by column */
	struct buf title; /* of the key being read */
};

void csv_add_stack(json_t *row, struct stacks *stacks, const struct named_stack *stack)
{
	const struct named_frame *site =
		stack->depth ? stacks_frame(stacks, stack->frames[stacks_site(stacks, stack)])
			     : NULL;
	const struct stored_module *module = site ? site->location->module : NULL;
	struct buf text = {0};

	buf_put_text(&text, !stack->depth && stack->cut ? OVERFLOW_NAME : "");
	for (size_t i = 0; i < stack->depth; i++) {
		const struct named_frame *named = stacks_frame(stacks, stack->frames[i]);

		buf_put_text(&text, i ? " < " : "");
		buf_put_text(&text, named->frame->function
					    ? named->frame->function
					    : stacks_name(stacks, named->name)->text);
	}
	json_object_update_new(row, json_pack("{ss? ss? so ss? ss}", "function",
					      site ? site->frame->function : NULL, "file",
					      site ? site->frame->file : NULL, "line",
					      optional_to_json(site ? site->frame->line : UNKNOWN),
					      "module", module ? module->name : NULL, "stack",
					      buf_text(&text)));
	buf_free(&text);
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
	} else if (json_is_integer(value)) {
		buf_printf(out, "%lld", json_integer_value(value));
	} else if ((text = json_dumps(value, JSON_STYLE | JSON_ENCODE_ANY))) {
		(json_is_array(value) ? put_text : buf_put_text)(out, text);
		free(text);
	}
}

/* A title that no earlier row had gets a new column, at the right. */
static void set_cell(struct line *line, json_t *value)
{
	struct row_writer *rows = line->rows;
	const char *title = buf_text(&line->title);
	json_t *known = json_object_get(rows->columns, title);
	size_t column =
		known ? (size_t)json_integer_value(known) : BUF_COUNT(&line->cells, json_t *);

	if (!known) {
		json_object_set_new(rows->columns, title, json_integer((json_int_t)column));
		buf_put(&rows->first_rows, &rows->count, sizeof rows->count);
		buf_put(&line->cells, &value, sizeof(json_t *));
	} else if (column < BUF_COUNT(&line->cells, json_t *)) {
		BUF_ITEMS(&line->cells, json_t *)[column] = value;
	}
}

/* So that the columns are the same whether or not any row has a MIB. */
static void set_empty_mib(struct line *line)
{
	for (size_t i = 0; i <= MIB_FIELD_COUNT; i++) {
		line->title.size = 0;
		buf_printf(&line->title, "mib.%s",
			   i < MIB_FIELD_COUNT ? mib_fields[i].name : "AccessHistogram");
		set_cell(line, NULL);
	}
}

static void set_cells(struct line *line, json_t *object)
{
	size_t start = line->title.size;
	const char *key;
	json_t *value;

	json_object_foreach (object, key, value) {
		buf_put_text(&line->title, start ? "." : "");
		buf_put_text(&line->title, key);
		if (json_is_object(value))
			set_cells(line, value);
		else if (!start && strcmp(key, "mib") == 0)
			set_empty_mib(line);
		else
			set_cell(line, value);
		line->title.size = start;
	}
}

void csv_put_row(struct report *report, json_t *row)
{
	struct line line = {.rows = &report->rows};

	if (!line.rows->columns)
		line.rows->columns = json_object();
	for (size_t i = 0; i < json_object_size(line.rows->columns); i++)
		buf_put(&line.cells, &(json_t *){NULL}, sizeof(json_t *));
	set_cells(&line, row);
	for (size_t i = 0; i < BUF_COUNT(&line.cells, json_t *); i++) {
		buf_put_text(&report->body, i ? "," : "");
		put_cell(&report->body, BUF_ITEMS(&line.cells, json_t *)[i]);
	}
	buf_put_byte(&report->body, '\n');
	buf_free(&line.cells);
	buf_free(&line.title);
}

/* Copies lines to the body, with an empty cell for each column that only later rows brought. */
static void put_padded(struct report *report, const struct buf *text, size_t *row)
{
	const size_t *first_rows = BUF_ITEMS(&report->rows.first_rows, size_t);

	for (size_t at = 0; at < text->size; at++) {
		bool ends_row = text->data[at] == '\n';

		for (size_t i = BUF_COUNT(&report->rows.first_rows, size_t);
		     ends_row && i && first_rows[i - 1] > *row; i--)
			buf_put_byte(&report->body, ',');
		buf_put_byte(&report->body, text->data[at]);
		*row += ends_row;
	}
	report_flush(report);
}

static void pad_earlier_rows(struct report *report)
{
	struct answer_file file = report->file;
	struct buf piece = {0}, rest = report->body;
	size_t row = 0;

	report->file = (struct answer_file){0};
	report->body = (struct buf){0};
	while (answer_file_read(&file, &piece))
		put_padded(report, &piece, &row);
	put_padded(report, &rest, &row);
	report->body.failed |= piece.failed || rest.failed;
	answer_file_close(&file);
	buf_free(&piece);
	buf_free(&rest);
}

void csv_finish(struct report *report)
{
	json_t *summary =
		json_pack("{sO* sO* sO*}", "warnings", json_object_get(report->result, "warnings"),
			  "empty", json_object_get(report->result, "empty"), "gate",
			  json_object_get(report->result, "gate"));
	const struct buf *first_rows = &report->rows.first_rows;
	const char *title;
	json_t *column;

	if (!report->rows.has_ended) {
		json_object_del(report->result, "warnings");
		json_object_del(report->result, "empty");
		csv_put_row(report, report->result);
	}
	json_object_foreach (report->rows.columns, title, column) {
		buf_put_text(&report->head, json_integer_value(column) ? "," : "");
		put_text(&report->head, title);
	}
	buf_put_text(&report->head, first_rows->size ? "\n" : "");
	if (first_rows->size && BUF_ITEMS(first_rows, size_t)[BUF_COUNT(first_rows, size_t) - 1])
		pad_earlier_rows(report);
	report->content_type = "text/csv; charset=utf-8";
	json_decref(report->result);
	report->result = summary;
}

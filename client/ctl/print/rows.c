#include "client/ctl/print/rows.h"

#include <ctype.h>
#include <inttypes.h>

#include "client/ctl/print/human.h"
#include "client/ctl/print/site.h"
#include "proto/model/idle.h"

#define SHORT_ID_DIGITS 8

const struct metric *rows_metric(json_t *answer)
{
	const struct metric *metric = metric_named(text_at(answer, "by"));

	return metric ? metric : metrics[0];
}

const char *rows_idle_time(json_t *answer)
{
	return idle_step_titles[MIN(idle_step_for(number_at(answer, "idle_for")),
				    IDLE_STEP_COUNT - 1)];
}

void rows_site_columns(struct grid *grid, const struct request *request)
{
	const char *name =
		request->group_label ? request->group_label : group_names[request->group];
	char title[64];

	snprintf(title, sizeof title, "%s",
		 request->group == GROUP_STACK ? "site < callers" : name);
	for (char *letter = title; *letter; letter++)
		*letter = (char)toupper((unsigned char)*letter);
	grid_column(grid, "CONTEXT", COLUMN_IF_FILLED);
	if (request->group == GROUP_STACK)
		site_column(grid, title);
	else if (request->group == GROUP_FUNCTION)
		grid_function_column(grid, title);
	else
		grid_column(grid, title,
			    COLUMN_SHRINKS | (request->group == GROUP_LINE ? COLUMN_KEEPS_END : 0));
}

static void print_total(json_t *answer, const char *title, const char *bytes_key,
			const char *count_key)
{
	json_t *total = json_object_get(answer, "total");
	int64_t bytes = number_at(total, bytes_key), count = number_at(total, count_key);
	struct human error =
		human_error(number_at(json_object_get(answer, "standard_error"), bytes_key), bytes);

	if (bytes == UNKNOWN)
		return;
	printf("%-10s %s%s%s", title, human_bytes(bytes).text, error.text[0] ? " " : "",
	       error.text);
	if (count != UNKNOWN)
		printf(" in %s %s%s", human_quantity(count).text,
		       text_at(answer, "kind") ? "mapping" : "block", count == 1 ? "" : "s");
	putchar('\n');
}

struct peak_place {
	char text[512];
};

static struct peak_place place_of(json_t *peak)
{
	struct peak_place place = {""};
	char pid[32] = "";

	if (number_at(peak, "pid") != UNKNOWN)
		snprintf(pid, sizeof pid, " in pid %" PRId64, number_at(peak, "pid"));
	if (json_is_object(peak))
		snprintf(place.text, sizeof place.text, " at %s%s on %s",
			 human_time(text_at(peak, "time")).text, pid, text_at(peak, "host"));
	return place;
}

static void print_moment(json_t *answer, const struct metric *metric)
{
	int64_t bytes = number_at(json_object_get(answer, "total"), metric->key);
	json_t *peak = metric->kind == METRIC_PEAK ? json_object_get(answer, "peak") : NULL;
	struct human error = human_error(
		number_at(json_object_get(answer, "standard_error"), metric->key), bytes);

	if (bytes != UNKNOWN)
		print_line("%-10s %s%s%s%s", metric->title, human_bytes(bytes).text,
			   error.text[0] ? " " : "", error.text, place_of(peak).text);
}

static void print_idle(json_t *answer)
{
	json_t *total = json_object_get(answer, "total");
	int64_t bytes = number_at(total, "idle_bytes"),
		unknown = number_at(total, "idle_unknown_bytes");
	struct human error = human_error(
		number_at(json_object_get(answer, "standard_error"), "idle_bytes"), bytes);

	if (bytes == UNKNOWN && unknown > 0)
		printf("%-10s unknown for all of it\n", "Idle");
	if (bytes == UNKNOWN)
		return;
	printf("%-10s %s%s%s of that, untouched for %s", "Idle", human_bytes(bytes).text,
	       error.text[0] ? " " : "", error.text, rows_idle_time(answer));
	printf(unknown > 0 ? "; %s more is unknown\n" : "\n", human_bytes(unknown).text);
}

void rows_print_summary(json_t *answer)
{
	int64_t inherited = number_at(json_object_get(answer, "total"), "inherited_bytes");

	printf("%-10s %s\n", "Range", human_range(answer).text);
	print_total(answer, "Allocated", "alloc_bytes", "allocs");
	print_total(answer, "Live", "live_bytes", "live_objects");
	if (inherited != UNKNOWN)
		printf("%-10s %s of that, from before the process's fork\n", "Inherited",
		       human_bytes(inherited).text);
	print_idle(answer);
	print_moment(answer, &metric_peak_bytes);
	print_moment(answer, &metric_unfreed_bytes);
}

void rows_id_cell(struct grid *grid, json_t *row)
{
	char id[SHORT_ID_DIGITS + 1];

	snprintf(id, sizeof id, "%s", text_at(row, "id") ? text_at(row, "id") : "");
	grid_cell(grid, id);
}

bool rows_is_overflow(json_t *row)
{
	return json_is_true(json_object_get(row, "cut")) &&
	       !json_array_size(json_object_get(row, "frames"));
}

void rows_site_cell(struct grid *grid, json_t *row)
{
	if (rows_is_overflow(row))
		grid_cell(grid, OVERFLOW_NAME);
	else if (json_object_get(row, "frames"))
		site_cell(grid, row);
	else if (text_at(row, "caller"))
		site_cell_of_group(grid, row);
	else
		grid_cell(grid, text_at(row, "key") ? text_at(row, "key") : "(none)");
}

void rows_print(struct listing *listing)
{
	int64_t more = number_at(listing->answer, "row_count") - (int64_t)listing->count;

	grid_write(&listing->grid);
	if (more > 0)
		printf("… and %s more; --limit 0 lists all\n", human_count(more).text);
	if (listing->grid.detail_count && !listing->request->keep_wrappers)
		site_suggest_skip(&listing->grid);
	grid_free(&listing->grid);
}

void rows_list_cell(struct grid *grid, json_t *texts, int most)
{
	struct buf list = {0};
	size_t index;
	json_t *text;

	json_array_foreach (texts, index, text)
		buf_printf(&list, "%s%.*s", index ? " " : "", most, json_string_value(text));
	grid_cell_from(grid, &list);
	buf_free(&list);
}

void rows_labels_cell(struct grid *grid, json_t *labels)
{
	struct buf text = {0};
	const char *key;
	json_t *value;

	json_object_foreach (labels, key, value)
		buf_printf(&text, "%s%s=%s", text.size ? " " : "", key, json_string_value(value));
	grid_cell_from(grid, &text);
	buf_free(&text);
}

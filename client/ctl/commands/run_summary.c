#include "client/ctl/commands/run_summary.h"

#include <stdio.h>

#include "client/ctl/link/control.h"
#include "client/ctl/link/private.h"
#include "client/ctl/print/human.h"
#include "client/ctl/print/output.h"
#include "proto/base/text.h"

#define PATIENCE_MS (10 * SECOND_MS)
#define SHELL_SAFE "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_./+,:@%"

static json_t *ask_top(const char *filter, const struct metric *metric)
{
	struct buf query = {0};
	struct problem problem;
	json_t *answer = NULL;

	buf_printf(&query, "%sby=%s&limit=1", filter, metric->name);
	control_ask_json("query", &query, NULL, &answer, &problem);
	buf_free(&query);
	return answer;
}

static int64_t total_of(json_t *answer, const struct metric *metric)
{
	return number_at(json_object_get(answer, "total"), metric->key);
}

static void print_row(const char *title, struct buf *text)
{
	struct buf line = {0};

	text_put_printable(&line, buf_text(text));
	fprintf(stderr, "%-10s %s\n", title, buf_text(&line));
	buf_free(&line);
	buf_free(text);
}

static void print_total(json_t *answer, const struct metric *metric)
{
	int64_t bytes = total_of(answer, metric);
	struct human error = human_error(
		number_at(json_object_get(answer, "standard_error"), metric->key), bytes);
	struct buf text = {0};

	if (bytes == UNKNOWN)
		return;
	buf_printf(&text, "%s%s%s", human_bytes(bytes).text, error.text[0] ? " " : "", error.text);
	print_row(metric->title, &text);
}

static void print_site(json_t *answer, const struct metric *metric)
{
	json_t *row = json_array_get(json_object_get(answer, "rows"), 0);
	json_t *frame = json_array_get(json_object_get(row, "frames"),
				       (size_t)MAX(number_at(row, "site"), 0));
	struct buf text = {0};

	if (!frame || number_at(row, metric->key) <= 0)
		return;
	human_put_function(&text, frame, true);
	if (text_at(frame, "file") && number_at(frame, "line") != UNKNOWN)
		buf_printf(&text, " (%s:%lld)", text_basename(text_at(frame, "file")),
			   (long long)number_at(frame, "line"));
	buf_printf(&text, ", %s of %s",
		   human_percent(number_at(row, metric->key), total_of(answer, metric)).text,
		   metric == &metric_peak_bytes ? "the peak" : "what was allocated");
	print_row("Top site", &text);
}

/* Takes `subject` and `option` over. `filter` is the start of a query string. */
static void summarize(const char *title, struct buf *subject, const char *filter,
		      struct buf *option)
{
	const struct metric *ranking = &metric_peak_bytes;
	json_t *top, *unfreed = NULL;
	struct buf more = {0};

	control_set_timeout(PATIENCE_MS);
	top = ask_top(filter, ranking);
	/* LLVM's runtime knows no peak. */
	if (top && !filter[0] && total_of(top, ranking) == UNKNOWN) {
		json_decref(top);
		top = ask_top(filter, ranking = &metric_alloc_bytes);
	}
	if (top) {
		fputc('\n', stderr);
		print_row(title, subject);
	}
	if (top && total_of(top, ranking) <= 0) {
		fputs("Nothing was sampled; --sample all records every allocation.\n", stderr);
	} else if (top) {
		print_total(top, ranking);
		print_total(unfreed = ask_top(filter, &metric_unfreed_bytes),
			    &metric_unfreed_bytes);
		print_site(top, ranking);
		buf_printf(&more, "memprofctl query %s --by %s", buf_text(option), ranking->name);
		print_row("See more", &more);
	}
	json_decref(top);
	json_decref(unfreed);
	buf_free(subject);
	buf_free(option);
}

static void put_for_shell(struct buf *out, const char *word)
{
	const char *quote = word[strspn(word, SHELL_SAFE)] ? "'" : "";

	buf_put_text(out, quote);
	for (; *word; word++)
		buf_printf(out, *word == '\'' ? "'\\%c'" : "%c", *word);
	buf_put_text(out, quote);
}

void run_summary_of_file(const char *path)
{
	struct buf subject = {0}, option = {0};
	struct problem problem;

	if (!private_start_reading(path, NULL, &problem))
		return;
	buf_put_text(&subject, path);
	buf_put_text(&option, "--file ");
	put_for_shell(&option, path);
	summarize("Saved", &subject, "", &option);
	private_finish(&problem);
}

/* The daemon may also have other runs of the service, so this is of the command's own process. */
void run_summary_of_process(pid_t pid)
{
	struct buf subject = {0}, option = {0};
	char filter[32];

	snprintf(filter, sizeof filter, "pid=%d&", pid);
	buf_printf(&subject, "%d, without the processes that it started", pid);
	buf_printf(&option, "--pid %d", pid);
	summarize("Process", &subject, filter, &option);
}

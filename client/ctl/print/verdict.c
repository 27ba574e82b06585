#include "client/ctl/print/verdict.h"

#include <inttypes.h>

#include "client/ctl/print/human.h"
#include "client/ctl/print/output.h"
#include "proto/base/text.h"

struct units {
	const struct metric *metric;
	bool is_rate;
};

static void put_figure(struct buf *out, struct units units, double value, bool with_sign)
{
	buf_printf(out, "%s%s",
		   human_amount(units.metric, units.is_rate ? value * 3600 : value, with_sign).text,
		   units.is_rate ? "/h" : "");
}

static void print_and_clear(struct buf *text)
{
	struct buf line = {0};

	text_put_printable(&line, buf_text(text));
	fflush(stdout);
	fprintf(stderr, "%s\n", buf_text(&line));
	buf_free(&line);
	buf_free(text);
}

static void put_finding(struct buf *out, json_t *gate, struct units units)
{
	if (!units.is_rate)
		buf_printf(out, "%s changed by ", units.metric->name);
	else if (!text_at(gate, "service"))
		buf_put_text(out, "every process grows by ");
	else if (number_at(gate, "pid") == UNKNOWN)
		buf_printf(out, "%s grows by ", text_at(gate, "service"));
	else
		buf_printf(out, "%s (pid %" PRId64 ") grows by ", text_at(gate, "service"),
			   number_at(gate, "pid"));
	put_figure(out, units, real_at(gate, "value"), true);
	if (real_at(gate, "standard_error") >= 0.5) {
		buf_put_text(out, " ±");
		put_figure(out, units, real_at(gate, "standard_error"), false);
	}
	buf_put_text(out, ", and the limit is ");
	put_figure(out, units, real_at(gate, "threshold"), false);
}

static void print_culprits(json_t *gate, struct units units)
{
	struct buf line = {0}, figure = {0};
	json_t *each;
	size_t index;

	json_array_foreach (json_object_get(gate, "at_fault"), index, each) {
		put_figure(&figure, units, real_at(each, "value"), true);
		buf_printf(&line, "%14s  %.8s%s%s", buf_text(&figure),
			   text_at(each, "id") ? text_at(each, "id") : "",
			   text_at(each, "id") ? "  " : "",
			   text_at(each, "site") ? text_at(each, "site") : "");
		print_and_clear(&line);
		buf_free(&figure);
	}
}

/* A pass says little if the error is larger than the limit. */
static void warn_if_blunt(json_t *gate, struct units units)
{
	double error = 2 * real_at(gate, "standard_error"), threshold = real_at(gate, "threshold");
	struct buf figure = {0};

	if (!(error > threshold && real_at(gate, "value") + error > threshold))
		return;
	put_figure(&figure, units, threshold + error, false);
	warn("the sampling error is so large that only more than %s fails; "
	     "'run --sample all' is exact",
	     buf_text(&figure));
	buf_free(&figure);
}

static int refuse(json_t *gate)
{
	const char *reason = text_at(gate, "reason"), *hint = text_at(gate, "hint");
	struct problem problem;

	problem_describe(&problem, "cannot judge --fail-above: %s",
			 reason ? reason : "the answer has no verdict");
	problem_hint(&problem, "%s", hint ? hint : "");
	return fail_with(EXIT_FAILED, &problem);
}

int verdict_print(json_t *gate, const struct request *request, bool is_rate)
{
	struct units units = {is_rate ? &metric_live_bytes : request_metric(request), is_rate};
	const char *verdict = text_at(gate, "verdict");
	bool is_above = verdict && strcmp(verdict, "above") == 0;
	struct buf line = {0};

	if (!is_above && (!verdict || strcmp(verdict, "within") != 0))
		return refuse(gate);
	buf_printf(&line, "memprofctl: %s --fail-above %s: ", is_above ? "FAILED" : "passed",
		   request->fail_above);
	put_finding(&line, gate, units);
	if (json_array_size(json_object_get(gate, "at_fault")))
		buf_put_text(&line, "; at fault:");
	print_and_clear(&line);
	print_culprits(gate, units);
	if (!is_above)
		warn_if_blunt(gate, units);
	return is_above ? EXIT_ABOVE_THRESHOLD : EXIT_DONE;
}

#include "proto/request/request.h"

#include <errno.h>
#include <stdlib.h>

#include "proto/model/idle.h"
#include "proto/request/threshold.h"

void request_init(struct request *request, int64_t now_ms)
{
	*request = (struct request){
		.now_ms = now_ms,
		.filter = FILTER_ALL,
		.base = FILTER_ALL,
		.min_lifetime_ms = UNKNOWN,
		.max_lifetime_ms = UNKNOWN,
		.by = metrics[0],
		.limit = REQUEST_DEFAULT_LIMIT,
		.points = REQUEST_DEFAULT_POINTS,
		.thresholds = CLANG_THRESHOLDS,
		.idle_for_ms = IDLE_DEFAULT_MS,
	};
}

static void free_globs(struct globs *globs)
{
	for (size_t i = 0; i < globs->count; i++)
		free(globs->all[i]);
}

void request_free(struct request *request)
{
	filter_free(&request->filter);
	filter_free(&request->base);
	free_globs(&request->skip);
	free_globs(&request->focus);
	free_globs(&request->containing);
	free_globs(&request->skip_containing);
	free(request->row.key);
	free(request->sort);
	free(request->search);
	free(request->group_label);
	free(request->base_file);
	free(request->fail_above);
	free(request->context);
	free(request->zoom);
}

static int refuse_unknown(unsigned takes, const char *name, struct problem *problem)
{
	struct buf valid = {0};

	for (const struct parameter *each = request_parameters; each->name; each++)
		if (each->set & takes)
			buf_printf(&valid, "%s%s", valid.size ? ", " : "", each->name);
	problem_describe(problem, "unknown parameter '%s'", name);
	problem_hint(problem, "this report takes: %s", valid.size ? buf_text(&valid) : "none");
	buf_free(&valid);
	return -EINVAL;
}

int request_set(struct request *request, unsigned takes, const char *name, const char *value,
		struct problem *problem)
{
	const struct parameter *parameter = request_parameters;
	const char *expected;
	uint64_t bit;

	while (parameter->name && (!(parameter->set & takes) || strcmp(parameter->name, name) != 0))
		parameter++;
	if (!parameter->name)
		return refuse_unknown(takes, name, problem);
	bit = (uint64_t)1 << (parameter - request_parameters);
	if (request->given & bit && !parameter->repeats) {
		problem_describe(problem, "%s is given twice", name);
		problem_hint(problem, "give it once");
		return -EINVAL;
	}
	request->given |= bit;
	expected = parameter->parse((char *)request + parameter->offset, value, request);
	if (!expected)
		return 0;
	problem_describe(problem, "'%.200s' is not valid for %s", value, name);
	problem_hint(problem, "give %s", expected);
	return -EINVAL;
}

static int refuse(struct problem *problem, const char *cause, const char *hint)
{
	problem_describe(problem, "%s", cause);
	problem_hint(problem, "%s", hint);
	return -EINVAL;
}

static bool is_backwards(int64_t least, int64_t most)
{
	return most != UNKNOWN && least > most;
}

static int check_format(const struct request *request, struct problem *problem)
{
	const char *format = request->format;
	bool skips = request->skip.count || request->skip_containing.count;

	if (!format)
		return refuse(problem, "no format is named",
			      "give --format with one of " FORMAT_NAMES);
	if (request->from_idle && !strstr("memprof yaml", format))
		return refuse(
			problem, "--from-idle makes only a profile for clang",
			"give --format memprof or yaml; for the other formats, give --by idle-bytes");
	if (request->any_inlining && !strstr("memprof yaml", format))
		return refuse(problem, "--any-inlining is only for a profile for clang",
			      "leave it out, or give --format memprof or yaml");
	if (request->terse && strcmp(format, "text") != 0)
		return refuse(problem, "only the text format has a terse layout",
			      "leave --terse out, or give --format text");
	if (strcmp(format, "pprof") == 0 && !request->by->pprof_type) {
		problem_describe(problem, "a pprof profile has no %s", request->by->name);
		problem_hint(problem, "give another metric with --by, or --format folded or svg");
		return -EINVAL;
	}
	if (request->kind != MEMORY_HEAP && !strstr("pprof folded svg", format))
		return refuse(problem, "LLVM's formats hold only heap blocks",
			      "leave --kind out, or give --format pprof, folded or svg");
	if (request->inverted && strcmp(format, "svg") != 0)
		return refuse(problem, "only a flame graph can be inverted",
			      "leave --inverted out, or give --format svg");
	/* What is skipped still decides which stacks are selected. */
	if (((skips && !request_selects_frames(request)) || request->skip_wrappers ||
	     request->by != metrics[0]) &&
	    !strstr("pprof folded svg", format))
		return refuse(
			problem, "LLVM's formats hold whole stacks and every field",
			"leave --skip, --skip-wrappers and --by out, or give --format pprof, folded or svg");
	return 0;
}

static bool selects_stacks(const struct request *request)
{
	return request->context || request_selects_frames(request) || request->rising ||
	       request->kind != MEMORY_HEAP || request->min_lifetime_ms != UNKNOWN ||
	       request->max_lifetime_ms != UNKNOWN;
}

static int check_threshold(const struct request *request, unsigned takes, struct problem *problem)
{
	const char *text = request->fail_above, *expected;
	struct threshold threshold;

	expected = takes & TAKES_RATE_GATE
			   ? threshold_parse_rate(text, &threshold)
			   : threshold_parse_change(text, request_metric(request), &threshold);
	if (!expected)
		return 0;
	problem_describe(problem, "'%.200s' is not valid for fail-above", text);
	problem_hint(problem, "give %s", expected);
	return -EINVAL;
}

int request_check(const struct request *request, unsigned takes, struct problem *problem)
{
	if (is_backwards(request->filter.since_ms, request->filter.until_ms) ||
	    is_backwards(request->base.since_ms, request->base.until_ms))
		return refuse(problem, "the range ends before it starts",
			      "since is the earlier time, as in --since 2h --until 1h");
	if (is_backwards(request->min_lifetime_ms, request->max_lifetime_ms))
		return refuse(problem, "min-lifetime is longer than max-lifetime", "swap them");
	if (request->by == &metric_resident_bytes &&
	    (!(takes & TAKES_STEP) || takes & TAKES_VIEW || selects_stacks(request)))
		return refuse(
			problem, "rss-bytes is known by process, not by stack",
			"see 'memprofctl stats', or 'memprofctl timeline --by rss-bytes' for whole processes");
	if (takes & TAKES_ONLY_HEAP && request->kind != MEMORY_HEAP)
		return refuse(problem, "this report has no meaning for mappings",
			      "leave --kind out, or see 'memprofctl query --kind mmap'");
	if (request->kind != MEMORY_HEAP && metric_is_of_moment(request->by))
		return refuse(problem, "peak-bytes and unfreed-bytes are kept only for the heap",
			      "leave --kind out, or give --by live-bytes");
	if (request->kind != MEMORY_HEAP && request->by == &metric_idle_bytes)
		return refuse(problem, "idle-bytes is kept only for the heap",
			      "leave --kind out, or give --by live-bytes");
	if (takes & TAKES_CONTEXT && !request->context)
		return refuse(problem, "no context is named", "give an id from 'memprofctl query'");
	if (request->keep_wrappers && request->skip_wrappers)
		return refuse(problem, "wrappers cannot be both kept and skipped",
			      "leave --keep-wrappers or --skip-wrappers out");
	if (request->base_previous &&
	    (request->filter.since_ms == UNKNOWN || request->base.since_ms != UNKNOWN ||
	     request->base.until_ms != UNKNOWN))
		return refuse(problem, "it is not clear which period is the previous one",
			      "give --since, and leave --base-since and --base-until out");
	if (!request_has_base(request) &&
	    (request->normalize || request->is_about_base || takes & TAKES_CHANGE_GATE))
		return refuse(
			problem, "there is nothing to compare with",
			"give --base-build, --base-label, --base-host, --base-service, --base-previous, --base-since, --base-until or --base-file");
	if (request->fail_above)
		return check_threshold(request, takes, problem);
	return takes & TAKES_FORMAT ? check_format(request, problem) : 0;
}

const struct metric *request_metric(const struct request *request)
{
	const struct metric *instead = request->by->for_one_process;

	return request->filter.pid != UNKNOWN && instead ? instead : request->by;
}

struct filter request_base_filter(const struct request *request)
{
	const struct filter *target = &request->filter;
	struct filter changes = request->base;

	if (request->base_previous) {
		int64_t until_ms = target->until_ms == UNKNOWN
					   ? request->now_ms
					   : MIN(target->until_ms, request->now_ms);

		changes.since_ms = MAX(target->since_ms - MAX(until_ms - target->since_ms, 0), 0);
		changes.until_ms = target->since_ms;
	}
	return filter_changed(target, &changes);
}

bool request_has(const struct request *request, const char *name)
{
	for (const struct parameter *each = request_parameters; each->name; each++)
		if (strcmp(each->name, name) == 0)
			return request->given >> (each - request_parameters) & 1;
	return false;
}

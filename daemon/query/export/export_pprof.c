/* A time range as a pprof profile. What was not measured has no sample type, rather than zeros. */
#include <errno.h>

#include "daemon/query/export/export_sums.h"
#include "daemon/query/export/pprof.h"

static struct pprof_header header_of(const struct sums *sums, enum metric metric, int64_t now_ms)
{
	static const enum pprof_type type_of[] = {[METRIC_ALLOC_BYTES] = PPROF_ALLOC_SPACE,
						  [METRIC_ALLOCS] = PPROF_ALLOC_OBJECTS,
						  [METRIC_LIVE_BYTES] = PPROF_INUSE_SPACE,
						  [METRIC_LIVE_OBJECTS] = PPROF_INUSE_OBJECTS,
						  [METRIC_ACCESSES] = PPROF_ACCESSES};
	const struct scope *scope = sums->scope;
	struct pprof_header header = {.default_type = type_of[metric],
				      .time_ms = MAX(scope->range.from_ms, scope_first_ms(scope))};

	header.duration_ms = MAX(MIN(scope->range.to_ms, now_ms) - header.time_ms, 0);
	if (scope->has_allocated)
		header.types |= 1 << PPROF_ALLOC_OBJECTS | 1 << PPROF_ALLOC_SPACE;
	if (sums->total.has_live)
		header.types |= 1 << PPROF_INUSE_OBJECTS | 1 << PPROF_INUSE_SPACE;
	if (sums->total.accesses != UNKNOWN)
		header.types |= 1 << PPROF_ACCESSES;
	return header;
}

static void write_samples(struct report *report, const struct sums *sums, enum metric metric)
{
	struct pprof_header header = header_of(sums, metric, report->request->now_ms);
	struct buf samples = {0}, stack = {0};
	struct pprof pprof;

	pprof_init(&pprof);
	pprof_begin(&pprof, sums->scope);
	TABLE_FOREACH (struct sum, sum, &sums->rows) {
		int64_t values[] = {sum->allocated.count, sum->allocated.bytes, sum->live.count,
				    sum->live.bytes, MAX(sum->accesses, 0)};

		stack.size = 0;
		pprof_put_stack(&pprof, &stack, &report->stacks, sum->context);
		pprof_put_sample(&samples, (struct slice){stack.data, stack.size}, values,
				 header.types);
	}
	samples.failed |= stack.failed;
	pprof_finish(&pprof, sums->scope, &header, &samples);
	pprof_free(&pprof);
	buf_free(&stack);
}

static int write_pprof(struct report *report)
{
	if (report->request->by != METRIC_LIFETIME)
		return export_sums(report, write_samples);
	problem_describe(report->problem, "a pprof profile has no lifetimes");
	problem_hint(report->problem,
		     "give --by alloc-bytes, allocs, live-bytes, live-objects or accesses");
	return -EINVAL;
}

EXPORT_FORMAT(pprof) = {"pprof", "application/octet-stream", write_pprof};

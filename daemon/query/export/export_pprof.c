/* A time range as a pprof profile. What was not measured has no sample type, rather than zeros. */
#include "daemon/query/export/export.h"
#include "daemon/query/export/pprof.h"

static struct pprof_header header_of(const struct sums *sums, const struct metric *metric,
				     int64_t now_ms)
{
	const struct scope *scope = sums->scope;
	struct pprof_header header = {.default_type = metric,
				      .time_ms = MAX(scope->range.from_ms, scope_first_ms(scope))};
	size_t count = 0;

	header.duration_ms = MAX(MIN(scope->range.to_ms, now_ms) - header.time_ms, 0);
	METRIC_FOREACH_BY_POSITION (type)
		if (type->pprof_type && metric_value(type, &sums->total.figures) != UNKNOWN)
			header.types[count++] = type;
	return header;
}

static void write_samples(struct report *report, const struct sums *sums,
			  const struct metric *metric)
{
	struct pprof_header header = header_of(sums, metric, report->request->now_ms);
	struct buf samples = {0}, stack = {0};
	struct pprof pprof;

	pprof_init(&pprof);
	pprof_begin(&pprof, sums->scope);
	TABLE_FOREACH (struct sum, sum, &sums->rows) {
		stack.size = 0;
		pprof_put_stack(&pprof, &stack, &report->stacks, sum->context);
		pprof_put_sample(&samples, (struct slice){stack.data, stack.size}, &sum->figures,
				 &header);
	}
	samples.failed |= stack.failed;
	pprof_finish(&pprof, sums->scope, &header, &samples);
	pprof_free(&pprof);
	buf_free(&stack);
}

EXPORT_FORMAT(pprof) = {"pprof", "application/octet-stream", .write_sums = write_samples};

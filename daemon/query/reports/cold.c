/* The contexts that are cold, as a whole or on some hosts, by their cold bytes. */
#include <stdlib.h>

#include "daemon/query/engine/empty.h"
#include "daemon/query/engine/idle.h"
#include "daemon/query/engine/json.h"
#include "daemon/query/reports/cold_idle.h"

#define MAX_NAMED_HOSTS 5
/* Hosts are read in groups, so that about this many totals are in memory at once. */
#define MEASURES_AT_ONCE ((size_t)1 << 20)

struct candidate {
	struct sum *sum;
	struct classified all;
	enum mib_class class;
	int64_t cold_bytes;
	struct {
		int64_t count;
		const char *names[MAX_NAMED_HOSTS];
	} hosts[CLASS_HOT + 1];
};

struct survey {
	const struct thresholds *thresholds;
	struct sums sums;
	struct candidate *candidates; /* one for each row of the sums */
	struct buf series;	      /* struct series with access counts, by host */
	struct table hosts;	      /* struct host_index, of the series being read */
	struct classified *on_host;   /* for each of their hosts, one for each candidate */
};

struct host_index {
	int64_t key; /* a series */
	size_t index;
};

static void judge_host(struct survey *survey, const char *host, const struct classified *measures)
{
	for (size_t i = 0; i < survey->sums.rows.count; i++) {
		struct candidate *candidate = &survey->candidates[i];
		enum mib_class class = classified_class(&measures[i], survey->thresholds);

		if (!measures[i].blocks)
			continue;
		if (candidate->hosts[class].count < MAX_NAMED_HOSTS)
			candidate->hosts[class].names[candidate->hosts[class].count] = host;
		candidate->hosts[class].count++;
		if (class == CLASS_COLD)
			candidate->cold_bytes =
				saturating_add(candidate->cold_bytes, measures[i].bytes);
	}
}

static void add_reading(void *argument, const struct series *series, const struct reading *reading)
{
	struct survey *survey = argument;
	struct sum *sum = sums_row_of(&survey->sums, series, reading->context);
	const struct host_index *host = table_find(&survey->hosts, &series->row);
	size_t index;

	if (!sum || !host || !mib_can_classify(&reading->mib))
		return;
	index = table_index(&survey->sums.rows, sum);
	survey->candidates[index].sum = sum;
	classified_add(&survey->candidates[index].all, &reading->mib);
	classified_add(&survey->on_host[host->index * survey->sums.rows.count + index],
		       &reading->mib);
}

static int by_host(const void *left, const void *right)
{
	return strcmp(((const struct series *)left)->host, ((const struct series *)right)->host);
}

static bool is_being_read(void *survey, const struct series *series)
{
	return table_find(&((struct survey *)survey)->hosts, &series->row);
}

static void read_hosts(struct survey *survey, const struct buf *names)
{
	struct scope *scope = survey->sums.scope;
	size_t count = survey->sums.rows.count;

	survey->on_host = calloc(BUF_COUNT(names, char *) * count + 1, sizeof *survey->on_host);
	if (reader_allocated(scope->report->reader, names->failed ? NULL : survey->on_host)) {
		scope_read_some(scope, is_being_read, &(struct scan){.detail = DETAIL_TOTALS},
				add_reading, survey);
		for (size_t i = 0; i < BUF_COUNT(names, char *); i++)
			judge_host(survey, BUF_ITEMS(names, char *)[i],
				   survey->on_host + i * count);
	}
	free(survey->on_host);
}

static void survey_hosts(struct survey *survey)
{
	struct series_set series = series_set_of(&survey->series);
	struct buf names = {0};

	if (series.count)
		qsort(survey->series.data, series.count, sizeof *series.all, by_host);
	for (size_t i = 0; i < series.count; i++) {
		struct host_index *host = table_insert(&survey->hosts, &series.all[i].row, NULL);

		if (!reader_allocated(survey->sums.scope->report->reader, host))
			break;
		host->index = BUF_COUNT(&names, char *);
		if (i + 1 < series.count && by_host(&series.all[i], &series.all[i + 1]) == 0)
			continue;
		buf_put(&names, &series.all[i].host, sizeof(char *));
		if (i + 1 < series.count &&
		    BUF_COUNT(&names, char *) * survey->sums.rows.count < MEASURES_AT_ONCE)
			continue;
		read_hosts(survey, &names);
		table_free(&survey->hosts);
		buf_truncate(&names, 0);
	}
	table_free(&survey->hosts);
	buf_free(&names);
}

static int by_cold_bytes(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return a->cold_bytes != b->cold_bytes
		       ? ORDER(b->cold_bytes, a->cold_bytes)
		       : strcmp(a->sum->name ? a->sum->name : "", b->sum->name ? b->sum->name : "");
}

/* Moves those that are cold anywhere to the front, and returns their number. */
static size_t rank(struct survey *survey, struct classified *cold, bool *any_measured)
{
	size_t count = 0;

	for (size_t i = 0; i < survey->sums.rows.count; i++) {
		struct candidate *candidate = &survey->candidates[i];

		*any_measured |= candidate->all.blocks > 0;
		candidate->class = classified_class(&candidate->all, survey->thresholds);
		if (candidate->class == CLASS_COLD) {
			candidate->cold_bytes = candidate->all.bytes;
			cold->blocks = saturating_add(cold->blocks, candidate->all.blocks);
			cold->bytes = saturating_add(cold->bytes, candidate->all.bytes);
		} else if (!candidate->hosts[CLASS_COLD].count) {
			continue;
		}
		sums_name(&survey->sums, candidate->sum);
		survey->candidates[count++] = *candidate;
	}
	qsort(survey->candidates, count, sizeof *survey->candidates, by_cold_bytes);
	return count;
}

static json_t *verdicts_to_json(const struct candidate *candidate)
{
	json_t *hosts = json_object(), *dissent = json_array();

	for (enum mib_class class = CLASS_NOTCOLD; class <= CLASS_HOT; class ++) {
		int64_t count = candidate->hosts[class].count;

		json_object_set_new(hosts, mib_class_name(class), json_integer(count));
		for (int64_t i = 0; (class == CLASS_COLD) != (candidate->class == CLASS_COLD) &&
				    i < MIN(count, MAX_NAMED_HOSTS);
		     i++)
			json_array_append_new(dissent, json_pack("{ss ss}", "host",
								 candidate->hosts[class].names[i],
								 "class", mib_class_name(class)));
	}
	return json_pack("{sI sf so so}", "cold_bytes", (json_int_t)candidate->cold_bytes,
			 "density",
			 (double)candidate->all.density / (double)candidate->all.blocks / 100,
			 "hosts", hosts, "disagreeing_hosts", dissent);
}

static void answer(struct report *report, struct survey *survey)
{
	struct classified cold = {0};
	bool any_measured = false;
	size_t count = rank(survey, &cold, &any_measured);
	struct full_rows rows = {.sums = &survey->sums};
	const struct full_row *row;

	for (size_t i = 0; i < rows_shown(report, count); i++)
		full_rows_list(&rows, survey->candidates[i].sum);
	for (size_t i = 0; (row = full_rows_at(&rows, i)); i++)
		answer_put_row(&survey->sums, row, verdicts_to_json(&survey->candidates[i]));
	report->result = json_pack("{ss s{sI sI}}", "source", "accesses", "cold", "blocks",
				   (json_int_t)cold.blocks, "bytes", (json_int_t)cold.bytes);
	answer_add_summary(&survey->sums, survey->sums.rows.count);
	if (!any_measured && survey->sums.rows.count)
		empty_set(
			report, NULL, "these profiles have no access counts",
			"run the program under 'memprofctl run --idle', profile a build made with 'memprofctl flags', or import LLVM's raw profiles");
	else if (!count && survey->sums.rows.count)
		empty_set(
			report, NULL, "no context is cold",
			"blocks must live as long as --cold-lifetime, 200s unless given, so lower that for a short run");
	rows_end(report, count);
	full_rows_free(&rows);
}

/* Where the profiles have both, access counts serve unless the request speaks of idle time. */
static bool takes_idle_time(const struct scope *scope)
{
	const struct request *request = scope->report->request;

	if (request->from_idle || request_has(request, "idle-for"))
		return true;
	if (scope_has_idle(scope) && scope_has_accesses(scope))
		report_warn(
			scope->report,
			json_string(
				"this is from access counts; for the profiles of 'run --idle', give --from-idle"));
	return scope_has_idle(scope) && !scope_has_accesses(scope);
}

static void report_from_idle(struct report *report)
{
	struct scope scope;
	struct sums sums;

	scope_open(&scope, report, &report->request->filter);
	sums_collect(&sums, &scope, keys_within(&scope, GROUP_STACK), DETAIL_NONE, NULL);
	cold_answer_from_idle(&sums);
	sums_free(&sums);
	scope_close(&scope);
}

static int report_cold(struct report *report)
{
	struct survey survey = {.thresholds = &report->request->thresholds,
				.hosts = TABLE_OF(struct host_index)};
	struct scope scope;
	bool is_from_idle;

	scope_find(&scope, report, &report->request->filter);
	is_from_idle = takes_idle_time(&scope);
	scope_close(&scope);
	if (is_from_idle) {
		report_from_idle(report);
		return 0;
	}
	report->by_host = true;
	scope_open(&scope, report, &report->request->filter);
	SCOPE_FOREACH (series, &scope)
		if (series_has_accesses(series))
			buf_put(&survey.series, series, sizeof *series);
	sums_collect(&survey.sums, &scope, keys_within(&scope, GROUP_STACK), DETAIL_NONE, NULL);
	survey.candidates = calloc(survey.sums.rows.count + 1, sizeof *survey.candidates);
	if (reader_allocated(report->reader, survey.series.failed ? NULL : survey.candidates)) {
		survey_hosts(&survey);
		answer(report, &survey);
	}
	free(survey.candidates);
	buf_free(&survey.series);
	sums_free(&survey.sums);
	scope_close(&scope);
	return 0;
}

ROUTE(cold) = {"GET", "/v1/cold", COLD_TAKES, report_cold, NULL};

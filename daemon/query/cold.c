/* The contexts that are cold, as a whole or on some hosts, by their cold bytes. */
#include <stdlib.h>

#include "daemon/query/empty.h"
#include "daemon/query/json.h"

#define MAX_NAMED_HOSTS 5

/* What a class depends on. */
struct measure {
	int64_t blocks, bytes, lifetime_ms, density;
};

struct candidate {
	struct sum *sum;
	struct measure all, on_host; /* the latter of the host being read */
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
	const char *host;
	size_t *touched, touched_count; /* the candidates that the host has */
};

static enum mib_class class_of(const struct survey *survey, const struct measure *measure)
{
	struct mib mib = {.AllocCount = measure->blocks,
			  .TotalLifetime = measure->lifetime_ms,
			  .TotalLifetimeAccessDensity = measure->density};

	return mib_classify(&mib, survey->thresholds);
}

static void add_measure(struct measure *measure, const struct mib *mib)
{
	measure->blocks = saturating_add(measure->blocks, mib->AllocCount);
	measure->bytes = saturating_add(measure->bytes, mib->TotalSize);
	measure->lifetime_ms = saturating_add(measure->lifetime_ms, mib->TotalLifetime);
	measure->density = saturating_add(measure->density, mib->TotalLifetimeAccessDensity);
}

static void end_host(struct survey *survey)
{
	while (survey->touched_count) {
		struct candidate *candidate =
			&survey->candidates[survey->touched[--survey->touched_count]];
		enum mib_class class = class_of(survey, &candidate->on_host);

		if (candidate->hosts[class].count < MAX_NAMED_HOSTS)
			candidate->hosts[class].names[candidate->hosts[class].count] = survey->host;
		candidate->hosts[class].count++;
		if (class == CLASS_COLD)
			candidate->cold_bytes =
				saturating_add(candidate->cold_bytes, candidate->on_host.bytes);
		candidate->on_host = (struct measure){0};
	}
}

static void add_reading(void *argument, const struct stored_series *series,
			const struct reading *reading)
{
	struct survey *survey = argument;
	struct sum *sum = sums_row_of(&survey->sums, series, reading->context);
	size_t index;

	if (!sum || !mib_can_classify(&reading->mib))
		return;
	if (survey->host != series->host && survey->host && strcmp(survey->host, series->host) != 0)
		end_host(survey);
	survey->host = series->host;
	index = table_index(&survey->sums.rows, sum);
	if (!survey->candidates[index].on_host.blocks)
		survey->touched[survey->touched_count++] = index;
	survey->candidates[index].sum = sum;
	add_measure(&survey->candidates[index].all, &reading->mib);
	add_measure(&survey->candidates[index].on_host, &reading->mib);
}

static int by_host(const void *left, const void *right)
{
	return strcmp(((const struct stored_series *)left)->host,
		      ((const struct stored_series *)right)->host);
}

static int by_cold_bytes(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return a->cold_bytes != b->cold_bytes
		       ? ORDER(b->cold_bytes, a->cold_bytes)
		       : strcmp(a->sum->name ? a->sum->name : "", b->sum->name ? b->sum->name : "");
}

/* Moves those that are cold anywhere to the front, and returns their number. */
static size_t rank(struct survey *survey, struct measure *cold, bool *any_measured)
{
	size_t count = 0;

	for (size_t i = 0; i < survey->sums.rows.count; i++) {
		struct candidate *candidate = &survey->candidates[i];

		*any_measured |= candidate->all.blocks > 0;
		candidate->class = class_of(survey, &candidate->all);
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

static void add_verdicts(json_t *row, const struct candidate *candidate)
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
	json_object_update_new(
		row, json_pack("{sI sf so so}", "cold_bytes", (json_int_t)candidate->cold_bytes,
			       "density",
			       (double)candidate->all.density / (double)candidate->all.blocks / 100,
			       "hosts", hosts, "disagreeing_hosts", dissent));
}

static json_t *json_nothing_cold(bool any_measured)
{
	if (!any_measured)
		return json_pack(
			"{sn ss ss}", "filter", "reason", "these profiles have no access counts",
			"hint",
			"profile a build made with 'memprofctl flags', or import LLVM's raw profiles");
	return json_pack(
		"{sn ss ss}", "filter", "reason", "no context is cold", "hint",
		"blocks must live as long as --cold-lifetime, 200s unless given, so lower that for a short run");
}

static void answer(struct report *report, struct survey *survey)
{
	struct measure cold = {0};
	bool any_measured = false;
	size_t count = rank(survey, &cold, &any_measured), limit = (size_t)report->request->limit;
	size_t shown = limit ? MIN(limit, count) : count;
	json_t *rows = json_array();
	struct profile profile;

	for (size_t i = 0; i < shown; i++)
		survey->candidates[i].sum->chosen = true;
	profile_of_chosen(&profile, &survey->sums);
	for (size_t i = 0; i < shown && !reader_failed(report->reader); i++) {
		json_t *row = json_row(report, &profile,
				       table_find(&profile.rows, &survey->candidates[i].sum->key));

		add_verdicts(row, &survey->candidates[i]);
		json_array_append_new(rows, row);
	}
	report->result = json_pack("{s{sI sI}}", "cold", "blocks", (json_int_t)cold.blocks, "bytes",
				   (json_int_t)cold.bytes);
	json_add_summary(report->result, report, &profile);
	if (!count && survey->sums.rows.count)
		json_object_set_new(report->result, "empty", json_nothing_cold(any_measured));
	json_add_rows(report->result, rows, count);
	profile_free(&profile);
}

static int report_cold(struct report *report)
{
	static const struct scan totals = {DETAIL_TOTALS, NULL};
	struct survey survey = {.thresholds = &report->request->thresholds};
	struct scope scope;

	scope_open(&scope, report, &report->request->filter);
	if (scope.series.size)
		qsort(scope.series.data, BUF_COUNT(&scope.series, struct stored_series),
		      sizeof(struct stored_series), by_host);
	sums_collect(&survey.sums, &scope, keys_within(&scope, GROUP_STACK), DETAIL_NONE, NULL);
	survey.candidates = calloc(survey.sums.rows.count + 1, sizeof *survey.candidates);
	survey.touched = calloc(survey.sums.rows.count + 1, sizeof *survey.touched);
	if (survey.candidates && survey.touched) {
		scope_read(&scope, &totals, add_reading, &survey);
		end_host(&survey);
		answer(report, &survey);
	} else {
		reader_allocated(report->reader, NULL);
	}
	free(survey.candidates);
	free(survey.touched);
	sums_free(&survey.sums);
	scope_close(&scope);
	return 0;
}

ROUTE(cold) = {"GET", "/v1/cold", COLD_TAKES, report_cold, NULL};

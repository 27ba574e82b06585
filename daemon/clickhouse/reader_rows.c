/* Reads windows, live rows and levels. The cluster sums them as far as the scan allows. */
#include <inttypes.h>
#include <stdlib.h>

#include "daemon/clickhouse/ids.h"
#include "daemon/clickhouse/reader.h"
#include "daemon/store/db/columns.h"

/* Each column is also summed as a real. Above this, the integer sum has wrapped around. */
#define SURELY_WRAPPED 1.5e19

struct pass {
	struct reader *reader;
	struct scan scan;
	bool is_live, is_signed;
	struct table series; /* struct listed_series */
	reading_visitor *visit;
	void *argument;
	const char *condition; /* more for the WHERE of a windowed table, or NULL */
};

struct listed_series {
	int64_t key;
	const struct series *series;
};

static struct pass new_pass(struct reader *reader, const struct scan *scan, bool is_live,
			    reading_visitor *visit, void *argument)
{
	struct buf *chosen = &reader->cluster->chosen;

	if (scan->contexts) {
		buf_truncate(chosen, 0);
		buf_push(chosen, scan->contexts->data, scan->contexts->size);
	}
	return (struct pass){reader, *scan,    is_live, false, TABLE_OF(struct listed_series),
			     visit,  argument, NULL};
}

static void list_series(struct pass *pass, const struct series *series)
{
	struct listed_series *listed =
		reader_allocated(pass->reader, table_insert(&pass->series, &series->row, NULL));

	if (listed)
		listed->series = series;
}

static bool is_read(enum detail detail, size_t field)
{
#define IS_FIELD(name) || field == offsetof(struct mib, name) / sizeof(int64_t)
	return detail == DETAIL_ALL || (detail == DETAIL_TOTALS && (false MIB_TOTALS(IS_FIELD)));
}

static bool depends_on_order(size_t field)
{
	return mib_fields[field].rule == MIB_LATEST || mib_fields[field].rule == MIB_FIRST;
}

static void select_sum(struct reader *reader, const char *column)
{
	SQL(reader, ", sum(%s), sum(toFloat64(%s))", column, column);
}

static int64_t get_sum(struct cursor *in, bool is_signed)
{
	int64_t sum = row_integer(in);
	double real = row_real(in);

	if (is_signed)
		return sum;
	return real < 0 ? UNKNOWN : sum < 0 || real > SURELY_WRAPPED ? INT64_MAX : sum;
}

/* How each type of a tally's fields is summed, and read. */
#define SELECT_int64 select_sum
#define SELECT_double(reader, column) SQL(reader, ", sum(%s)", column)
#define GET_int64 get_sum
#define GET_double(in, is_signed) row_real(in)

static void select_mib(struct reader *reader, enum detail detail)
{
	for (size_t i = 0; i < MIB_FIELD_COUNT; i++) {
		if (!is_read(detail, i) || depends_on_order(i))
			continue;
		if (mib_fields[i].rule == MIB_SUM)
			select_sum(reader, mib_fields[i].name);
		else
			SQL(reader, ", %s(%s)", mib_fields[i].rule == MIB_LEAST ? "min" : "max",
			    mib_fields[i].name);
	}
	if (detail != DETAIL_ALL)
		return;
	SQL(reader, ", max((reported_ms");
	for (size_t i = 0; i < MIB_FIELD_COUNT; i++)
		if (depends_on_order(i))
			SQL(reader, ", %s", mib_fields[i].name);
	SQL(reader, ")), sumForEach(histogram)");
}

static void get_mib(struct reader *reader, struct cursor *in, enum detail detail, struct mib *mib)
{
	uint64_t buckets;

	for (size_t i = 0; detail != DETAIL_NONE && i < MIB_FIELD_COUNT; i++)
		mib->field[i] = !is_read(detail, i) || depends_on_order(i) ? UNKNOWN
				: mib_fields[i].rule == MIB_SUM		   ? get_sum(in, false)
									   : row_integer(in);
	if (detail != DETAIL_ALL)
		return;
	mib->reported_ms = row_integer(in);
	for (size_t i = 0; i < MIB_FIELD_COUNT; i++)
		if (depends_on_order(i))
			mib->field[i] = row_integer(in);
	if ((buckets = cursor_varint(in)) > MIB_MAX_BUCKETS)
		cursor_fail(in);
	else if (!mib_reserve_buckets(mib, buckets))
		reader_out_of_memory(reader);
	for (size_t i = 0; i < mib->buckets; i++)
		mib->histogram[i] = saturate((uint64_t)row_integer(in));
}

static const char *column_for(const struct pass *pass, const char *allocated, const char *live)
{
	return pass->is_live ? live : allocated;
}

/* `time` is NULL if windows merge. */
static void select_figures(const struct pass *pass, const char *time)
{
	struct reader *reader = pass->reader;

	SQL(reader, "SELECT %s, %s, %s",
	    pass->scan.merges & MERGE_SERIES ? "min(series)" : "series",
	    pass->scan.merges & MERGE_CONTEXTS ? "min(context)" : "context",
	    time ? time : "toInt64(0)");
#define X(member, type, allocated, live) SELECT_##type(reader, column_for(pass, #allocated, #live));
	TALLY_FIELDS(X)
#undef X
	select_mib(reader, pass->scan.detail);
}

/* Whether the scan lists so many contexts that it is cheaper to read all and filter them here. */
static bool names_too_many(const struct scan *scan)
{
	return scan->contexts && BUF_COUNT(scan->contexts, int64_t) > 4 * IDS_PER_QUERY;
}

static bool names_contexts(const struct scan *scan)
{
	return scan->contexts && !names_too_many(scan);
}

/*
 * PREWHERE drops unwanted rows before FINAL, and before their other columns are read. It may only
 * test the table's key. For series and processes, it pays only if many columns are read.
 */
static bool tests_owners_first(const struct scan *scan)
{
	return !names_contexts(scan) && scan->detail == DETAIL_ALL;
}

/* The caller goes on with the series or processes, and then with put_and. */
static void put_source(const struct pass *pass, const char *table)
{
	const struct buf *contexts = pass->scan.contexts;

	cluster_from(pass->reader, table);
	if (names_contexts(&pass->scan)) {
		SQL(pass->reader, " PREWHERE ");
		cluster_put_ids(pass->reader, "context", &pass->reader->cluster->contexts,
				BUF_ITEMS(contexts, int64_t), BUF_COUNT(contexts, int64_t),
				sizeof(int64_t));
	}
	SQL(pass->reader, tests_owners_first(&pass->scan) ? " PREWHERE " : " WHERE ");
}

static void put_and(const struct pass *pass)
{
	SQL(pass->reader, tests_owners_first(&pass->scan) ? " WHERE " : " AND ");
}

static bool is_wanted(const struct scan *scan, int64_t context)
{
	return !names_too_many(scan) ||
	       bsearch(&context, scan->contexts->data, BUF_COUNT(scan->contexts, int64_t),
		       sizeof context, id_order);
}

/* NULL if the row is not wanted. The caller clears the MIB either way. */
static const struct series *get_reading(const struct pass *pass, struct cursor *in,
					struct reading *reading)
{
	struct reader *reader = pass->reader;
	int64_t series = cluster_handle(reader, &reader->cluster->series, row_integer(in)),
		context = row_integer(in);
	const struct listed_series *listed = table_find(&pass->series, &series);
	struct tally *tally = pass->is_live ? &reading->live : &reading->allocated;

	*reading = (struct reading){.time_ms = row_integer(in)};
#define X(member, type, ...) tally->member = GET_##type(in, pass->is_signed);
	TALLY_FIELDS(X)
#undef X
	get_mib(reader, in, pass->scan.detail, &reading->mib);
	if (!listed || in->failed)
		return NULL;
	if (!(pass->scan.merges & MERGE_CONTEXTS))
		reading->context = cluster_see_context(reader, context, listed->series->uid);
	return is_wanted(&pass->scan, reading->context) && !reader_failed(reader) ? listed->series
										  : NULL;
}

static void visit_rows(struct pass *pass)
{
	struct reader *reader = pass->reader;
	struct cursor all = cluster_ask(reader);
	struct buf rows = reader->cluster->result;

	/*
	 * The first pass only notes the contexts. When a visitor asks for a stack in the second,
	 * all the stacks can then be read in one query.
	 */
	reader->cluster->result = (struct buf){0};
	for (int visits = 0; visits < 2; visits++) {
		for (struct cursor in = all; cluster_has_row(reader, &in);) {
			struct reading reading;
			const struct series *series = get_reading(pass, &in, &reading);

			if (series && visits)
				pass->visit(pass->argument, series, &reading);
			mib_clear(&reading.mib);
		}
	}
	buf_free(&rows);
}

static bool mixes_imports(const struct pass *pass)
{
	size_t imported = 0;

	TABLE_FOREACH (struct listed_series, listed, &pass->series)
		imported += listed->series->imported != 0;
	return imported && imported < pass->series.count;
}

static const char *keys_of(const struct pass *pass)
{
	bool by_series = !(pass->scan.merges & MERGE_SERIES);

	if (pass->scan.merges & MERGE_CONTEXTS)
		return by_series ? "series" : "bitAnd(series, 1)";
	if (by_series)
		return "series, context";
	/* Grouping by one column is quicker. */
	return mixes_imports(pass) ? "bitAnd(series, 1), context" : "context";
}

static void group_and_visit(struct pass *pass, const char *time)
{
	SQL(pass->reader, " GROUP BY %s%s%s%s", keys_of(pass),
	    pass->scan.detail == DETAIL_NONE ? "" : ", unknown_fields", time ? ", " : "",
	    time ? time : "");
	visit_rows(pass);
}

static void read_windowed(struct pass *pass, const char *table, struct series_set series,
			  const struct range *range, const char *time)
{
	for (size_t i = 0; i < series.count; i++)
		list_series(pass, &series.all[i]);
	for (size_t done = 0; done < series.count; done += IDS_PER_QUERY) {
		select_figures(pass, time);
		put_source(pass, table);
		cluster_put_series(pass->reader, series, done);
		put_and(pass);
		cluster_put_pieces(pass->reader, range);
		SQL(pass->reader, "%s", pass->condition ? pass->condition : "");
		group_and_visit(pass, time);
	}
	table_free(&pass->series);
}

void cluster_windows(struct reader *reader, struct series_set series, const struct range *range,
		     const struct scan *scan, reading_visitor *visit, void *argument)
{
	struct pass pass = new_pass(reader, scan, false, visit, argument);

	read_windowed(&pass, "windows", series, range, scan->by_window ? "start_ms" : NULL);
}

void cluster_summed_live(struct reader *reader, struct series_set series, const struct range *range,
			 const struct scan *scan, reading_visitor *visit, void *argument)
{
	struct pass pass = new_pass(reader, scan, true, visit, argument);

	pass.is_signed = true;
	pass.scan.detail = DETAIL_NONE;
	read_windowed(&pass, "summed_live", series, range,
		      scan->by_window ? "start_ms" : "least(start_ms, toInt64(1))");
}

void cluster_unfreed(struct reader *reader, struct series_set series, const struct range *range,
		     const struct scan *scan, reading_visitor *visit, void *argument)
{
	struct pass pass = new_pass(reader, scan, true, visit, argument);

	pass.scan.detail = DETAIL_NONE;
	pass.condition = " AND context != 0";
	read_windowed(&pass, "unfreed", series, range, scan->by_window ? "start_ms" : NULL);
}

void cluster_ends(struct reader *reader, struct series_set series, const struct range *range,
		  reading_visitor *visit, void *argument)
{
	struct pass pass = new_pass(reader, &(struct scan){DETAIL_NONE, .merges = MERGE_CONTEXTS},
				    true, visit, argument);

	pass.condition = " AND context = 0";
	read_windowed(&pass, "unfreed", series, range, NULL);
}

static void put_processes(struct pass *pass, struct process_set processes, size_t done)
{
	size_t count = MIN(processes.count - done, IDS_PER_QUERY);

	SQL(pass->reader, "process IN (");
	for (size_t i = 0; i < count; i++) {
		list_series(pass, processes.all[done + i].series);
		SQL(pass->reader, "%s%" PRId64, i ? "," : "",
		    cluster_holder(processes.all[done + i].row, pass->reader->db.memory));
	}
	SQL(pass->reader, ")");
}

void cluster_live(struct reader *reader, struct process_set processes, const struct scan *scan,
		  reading_visitor *visit, void *argument)
{
	struct pass pass = new_pass(reader, scan, true, visit, argument);

	for (size_t done = 0; done < processes.count; done += IDS_PER_QUERY) {
		select_figures(&pass, NULL);
		put_source(&pass, "live");
		put_processes(&pass, processes, done);
		put_and(&pass);
		SQL(reader, "live_objects > 0");
		group_and_visit(&pass, NULL);
	}
	table_free(&pass.series);
}

void cluster_levels(struct reader *reader, struct process_set processes, int64_t time_ms,
		    const struct scan *scan, reading_visitor *visit, void *argument)
{
	struct pass pass = new_pass(reader, scan, true, visit, argument);

	pass.scan.detail = DETAIL_NONE;
	for (size_t done = 0; done < processes.count; done += IDS_PER_QUERY) {
		int position = 0;

		select_figures(&pass, NULL);
		SQL(reader, " FROM (SELECT series, context");
#define X(member, type, allocated, live) SQL(reader, ", l.%d AS " #live, ++position);
		TALLY_FIELDS(X)
#undef X
		SQL(reader,
		    " FROM (SELECT series, context, argMax((" LIVE_COLUMNS "), changed_ms) AS l");
		put_source(&pass, "levels");
		put_processes(&pass, processes, done);
		put_and(&pass);
		SQL(reader, "start_ms < %" PRId64 " AND changed_ms < %" PRId64, time_ms, time_ms);
		SQL(reader, " GROUP BY process, series, context)) WHERE live_objects > 0");
		group_and_visit(&pass, NULL);
	}
	table_free(&pass.series);
}

void cluster_level_changes(struct reader *reader, const struct process *process,
			   const struct range *range, const struct scan *scan,
			   reading_visitor *visit, void *argument)
{
	struct pass pass = new_pass(reader, scan, true, visit, argument);

	pass.scan = (struct scan){.detail = DETAIL_NONE, .contexts = scan->contexts};
	select_figures(&pass, "changed_ms");
	put_source(&pass, "levels");
	put_processes(&pass, (struct process_set){process, 1}, 0);
	put_and(&pass);
	cluster_put_pieces(reader, range);
	SQL(reader, " GROUP BY series, context, start_ms, changed_ms ORDER BY start_ms");
	visit_rows(&pass);
	table_free(&pass.series);
}

void cluster_checks(struct reader *reader, struct series_set series, const struct range *range,
		    checks_visitor *visit, void *argument)
{
	for (size_t done = 0; done < series.count; done += IDS_PER_QUERY) {
		struct cursor in;
		struct buf rows;

		SQL(reader, "SELECT min(series), context, kind");
		select_sum(reader, "checks");
		cluster_from(reader, "sanitizer_stats");
		SQL(reader, " WHERE ");
		cluster_put_pieces(reader, range);
		SQL(reader, " AND ");
		cluster_put_series(reader, series, done);
		SQL(reader, " GROUP BY context, kind");
		in = cluster_ask(reader);
		rows = reader->cluster->result;
		reader->cluster->result = (struct buf){0};
		while (cluster_has_row(reader, &in)) {
			const struct series *own = series_set_find(
				series,
				cluster_handle(reader, &reader->cluster->series, row_integer(&in)));
			int64_t context = row_integer(&in);
			struct checks checks = {.kind = row_integer(&in)};

			checks.count = get_sum(&in, false);
			if (!own || in.failed)
				continue;
			visit(argument, cluster_see_context(reader, context, own->uid), &checks);
		}
		buf_free(&rows);
	}
}

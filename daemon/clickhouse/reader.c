/* Queries, and the reading functions for series, processes and hosts. */
#include "daemon/clickhouse/reader.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/clickhouse/layout.h"
#include "daemon/store/db/cluster_tables.h"
#include "daemon/store/db/columns.h"
#include "daemon/store/retention/retention.h"
#include "proto/base/clock.h"
#include "proto/base/text.h"

struct process_stats {
	int64_t key;
	struct stats stats;
};

void cluster_from(struct reader *reader, const char *table)
{
	SQL(reader, " FROM %s.%s FINAL", reader->cluster->link.config->clickhouse_database, table);
}

int64_t cluster_handle(struct reader *reader, struct table *table, int64_t id)
{
	void *entry = reader_allocated(reader, table_insert(table, &id, NULL));

	return entry ? (int64_t)table_index(table, entry) + 1 : 0;
}

void cluster_put_ids(struct reader *reader, const char *column, const struct table *table,
		     const int64_t *first, size_t count, size_t stride)
{
	SQL(reader, count ? "%s IN (" : "0 AND %s IN (0", column);
	for (size_t i = 0; i < count && !reader_failed(reader); i++) {
		int64_t id = *(const int64_t *)((const char *)first + i * stride);

		SQL(reader, "%s%" PRId64, i ? "," : "",
		    table ? *(const int64_t *)table_at(table, (size_t)id - 1) : id);
	}
	SQL(reader, ")");
}

void cluster_put_series(struct reader *reader, struct series_set series, size_t done)
{
	cluster_put_ids(reader, "series", &reader->cluster->series, &series.all[done].row,
			MIN(series.count - done, IDS_PER_QUERY), sizeof *series.all);
}

/* Older rows expire late and in no particular order, so any of them may be missing already. */
static int64_t kept_since_ms(const struct reader *reader)
{
	int64_t since_ms[RESOLUTION_IDS];

	retention_limits_by_age(reader->cluster->link.config, wall_ms(), since_ms);
	return since_ms[RESOLUTION_COARSEST];
}

static int64_t stored_resolution(const struct reader *reader, int64_t resolution)
{
	return resolution + (int64_t)reader->db.memory * CLUSTER_TWIN_STEP;
}

void cluster_put_pieces(struct reader *reader, const struct range *range)
{
	SQL(reader, "(%s", range->count ? "" : "0");
	for (const struct range_piece *piece = range->pieces; piece < range->pieces + range->count;
	     piece++)
		SQL(reader,
		    "%sresolution = %" PRId64 " AND start_ms >= %" PRId64
		    " AND start_ms < %" PRId64,
		    piece == range->pieces ? "" : " OR ",
		    stored_resolution(reader, piece->resolution),
		    piece->resolution == RESOLUTION_NOW
			    ? piece->from_ms
			    : MAX(piece->from_ms, kept_since_ms(reader)),
		    piece->to_ms);
	SQL(reader, ")");
}

static void run_statement(struct reader *reader)
{
	struct cluster_reader *cluster = reader->cluster;
	struct problem problem, whole;
	int rc;

	cluster->link.deadline_ms = reader->deadline_ms;
	rc = cluster->has_checked_layout ? 0 : layout_check(&cluster->link, &problem);
	cluster->has_checked_layout = true;
	if (rc == 0)
		rc = link_run_on(&cluster->link, LINK_ANY_SERVER, &cluster->sql, &cluster->result,
				 &problem);
	if (rc == 0)
		return;
	if (rc == -ENOMEM) {
		reader_out_of_memory(reader);
	} else if (rc == -ETIMEDOUT || monotonic_ms() >= reader->deadline_ms) {
		reader_fail_overdue(reader);
	} else {
		problem_describe(&whole, "the cluster cannot answer in full: %.450s",
				 problem.cause);
		problem_hint(&whole, "%s", problem.hint);
		reader_fail(reader, &whole);
	}
}

struct cursor cluster_ask(struct reader *reader)
{
	struct cluster_reader *cluster = reader->cluster;

	/* With blocks this small, the rows that FINAL merges stay in the CPU's cache. */
	SQL(reader, " SETTINGS max_block_size = 8192 FORMAT RowBinary");
	buf_truncate(&cluster->result, 0);
	if (!reader_failed(reader))
		run_statement(reader);
	buf_truncate(&cluster->sql, 0);
	return cursor_over((struct slice){cluster->result.data, cluster->result.size});
}

bool cluster_has_row(struct reader *reader, const struct cursor *in)
{
	static const struct problem malformed = {
		"the cluster's answer is malformed",
		"check that its tables are those of 'memprofctl cluster schema'"};

	if (in->failed)
		reader_fail(reader, &malformed);
	return in->left && !reader_failed(reader);
}

char *cluster_text(struct reader *reader, struct cursor *in)
{
	return reader_allocated(reader, text_valid(cursor_sized(in)));
}

/*
 * The cluster is complete as far back as this collector's settings say, unless some collector has
 * recorded a later time because it lacks rows.
 */
static void read_resolutions(struct reader *reader, struct resolution resolutions[RESOLUTION_IDS])
{
	const struct config *config = reader->cluster->link.config;
	int64_t since_ms[RESOLUTION_IDS];
	struct cursor in;

	retention_limits_by_age(config, wall_ms(), since_ms);
	for (size_t i = 0; i < RESOLUTION_IDS; i++)
		resolutions[i] = (struct resolution){i == RESOLUTION_FINEST	? config->window_ms
						     : i == RESOLUTION_COARSEST ? DAY_MS
										: HOUR_MS,
						     since_ms[i]};
	SQL(reader, "SELECT id, max(span_ms), max(complete_since_ms)");
	cluster_from(reader, "resolutions");
	SQL(reader, " GROUP BY id");
	for (in = cluster_ask(reader); cluster_has_row(reader, &in);) {
		struct resolution *resolution =
			&resolutions[(uint64_t)row_integer(&in) % (RESOLUTION_IDS)];
		int64_t span_ms = row_integer(&in), complete_since_ms = row_integer(&in);

		resolution->span_ms = MAX(resolution->span_ms, span_ms);
		resolution->complete_since_ms =
			MAX(resolution->complete_since_ms, complete_since_ms);
	}
}

/*
 * Only the part of a glob before its first wildcard is matched here. The caller matches the rest.
 */
static void put_match(struct reader *reader, const char *column, const char *pattern)
{
	size_t size = pattern ? strcspn(pattern, "*?[\\") : 0;

	if (!size)
		return;
	SQL(reader, pattern[size] ? " AND substring(%s, 1, %zu) = " : " AND %s = ", column, size);
	sql_put_text(&reader->cluster->sql, (struct slice){(const uint8_t *)pattern, size});
}

static void put_label(struct reader *reader, const char *text)
{
	struct label_matcher matcher = filter_label(text);
	size_t size = strcspn(matcher.value, "*?[\\");
	struct buf pair = {0};

	if (matcher.negated && matcher.value[size])
		return;
	buf_put(&pair, matcher.key.data, matcher.key.size);
	buf_printf(&pair, "=%.*s", (int)size, matcher.value);
	if (matcher.value[size])
		SQL(reader, " AND arrayExists(x -> substring(x, 1, %zu) = ", pair.size);
	else
		SQL(reader, " AND %sarrayExists(x -> x = ", matcher.negated ? "NOT " : "");
	sql_put_text(&reader->cluster->sql, (struct slice){pair.data, pair.size});
	SQL(reader, ", label_pairs)");
	reader->cluster->sql.failed |= pair.failed;
	buf_free(&pair);
}

/* The texts last until reader_end. */
static void get_fields(struct reader *reader, struct cursor *in, struct fields fields, void *object)
{
	for (const struct field *field = fields.all; field < fields.all + fields.count; field++) {
		char *text = field_is_text(field) || field->type == FIELD_STATE
				     ? cluster_text(reader, in)
				     : NULL;

		if (field_is_text(field))
			*field_text(field, object) = reader_keep_text(reader, text);
		else
			*field_number(field, object) = field->type == FIELD_STATE
							       ? process_state_named(text)
							       : row_integer(in);
		free(text);
	}
}

static void read_series(struct reader *reader, const struct filter *filter, struct buf *out)
{
	struct cursor in;

	SQL(reader, "SELECT id, kind, " SERIES_COLUMNS);
	cluster_from(reader, "series");
	SQL(reader, " WHERE 1");
	put_match(reader, "service", filter->service);
	put_match(reader, "host", filter->host);
	for (size_t i = 0; i < filter->label_count; i++)
		put_label(reader, filter->labels[i]);
	if (filter->build) {
		SQL(reader, " AND substring(build_id, 1, %zu) = ", strlen(filter->build));
		sql_put_text(&reader->cluster->sql, slice_of_text(filter->build));
	}
	if (filter->uid != UNKNOWN)
		SQL(reader, " AND uid = %" PRId64, filter->uid);
	for (in = cluster_ask(reader); cluster_has_row(reader, &in);) {
		struct series series = {
			.row = cluster_handle(reader, &reader->cluster->series, row_integer(&in))};

		series.kind = (enum series_kind)row_integer(&in);
		get_fields(reader, &in, series_fields, &series);
		reader_offer_series(reader, filter, series, out);
	}
}

static int64_t read_first_ms(struct reader *reader, struct series_set series, int64_t resolution)
{
	int64_t first_ms = UNKNOWN;

	for (size_t done = 0; done < series.count; done += IDS_PER_QUERY) {
		SQL(reader,
		    "SELECT min(start_ms) FROM %s.windows WHERE resolution = %" PRId64
		    " AND start_ms >= %" PRId64 " AND ",
		    reader->cluster->link.config->clickhouse_database,
		    stored_resolution(reader, resolution), kept_since_ms(reader));
		cluster_put_series(reader, series, done);
		SQL(reader, " GROUP BY resolution");
		for (struct cursor in = cluster_ask(reader); cluster_has_row(reader, &in);) {
			first_ms = time_earlier(first_ms, row_integer(&in));
		}
	}
	return first_ms;
}

static void keep_stats(struct reader *reader, int64_t process, struct cursor *in)
{
	bool has_stats = row_integer(in);
	struct process_stats *kept;
	struct stats stats = {0};

	cursor_copy(in, stats.field, sizeof stats.field);
	stats.class_count = cursor_varint(in);
	if (stats.class_count > STATS_CLASS_COUNT)
		cursor_fail(in);
	else if (stats.class_count)
		cursor_copy(in, stats.by_class, stats.class_count * sizeof(int64_t));
	if (has_stats && !in->failed &&
	    (kept = reader_allocated(reader,
				     table_insert(&reader->cluster->stats, &process, NULL))))
		kept->stats = stats;
}

static void visit_process(struct reader *reader, struct cursor *in, struct series_set series,
			  process_visitor *visit, void *argument)
{
	struct process process = {.row = row_integer(in)};

	process.series = series_set_find(
		series, cluster_handle(reader, &reader->cluster->series, row_integer(in)));
	cursor_copy(in, process.token, WIRE_PROCESS_ID_SIZE / 2);
	get_fields(reader, in, process_fields, &process);
	keep_stats(reader, process.row, in);
	if (process.series && !in->failed && !reader_failed(reader))
		visit(argument, &process);
}

static void read_processes(struct reader *reader, struct series_set series,
			   const struct range *range, int64_t pid, enum process_choice choice,
			   process_visitor *visit, void *argument)
{
	for (size_t done = 0; done < series.count; done += IDS_PER_QUERY) {
		struct cursor in;
		struct buf rows;

		SQL(reader,
		    "WITH toInt64(0) AS batch, toInt64OrZero(substring(token, 18)) AS gaps"
		    " SELECT id, series, toFixedString(unhex(substring(token, 1, 16)), 8), " PROCESS_COLUMNS
		    ", has_stats, " STATS_COLUMNS);
		cluster_from(reader, "processes");
		SQL(reader,
		    " WHERE started_ms < %" PRId64 " AND (ended_ms < 0 OR ended_ms >= %" PRId64
		    ") AND ",
		    range->to_ms, range->from_ms);
		cluster_put_series(reader, series, done);
		if (pid != UNKNOWN)
			SQL(reader, " AND pid = %" PRId64, pid);
		if (choice != PROCESSES_ALL)
			SQL(reader, " AND (state != 'exited' OR ended_ms >= %" PRId64 ")",
			    range->to_ms);
		in = cluster_ask(reader);
		/* Take the rows over, because the visitor may run further statements. */
		rows = reader->cluster->result;
		reader->cluster->result = (struct buf){0};
		while (cluster_has_row(reader, &in))
			visit_process(reader, &in, series, visit, argument);
		buf_free(&rows);
	}
}

static bool read_stats(struct reader *reader, const struct process *process, struct stats *stats)
{
	const struct process_stats *kept = table_find(&reader->cluster->stats, &process->row);

	if (kept)
		*stats = kept->stats;
	return kept;
}

static void read_hosts(struct reader *reader, bool with_gaps_only, host_visitor *visit,
		       void *argument)
{
	SQL(reader, "SELECT name, release, " HOST_NUMBER_COLUMNS);
	cluster_from(reader, "hosts");
	SQL(reader, with_gaps_only ? " WHERE gaps > 0" : " WHERE 1");
	for (struct cursor in = cluster_ask(reader); cluster_has_row(reader, &in);) {
		char *name = cluster_text(reader, &in), *release = cluster_text(reader, &in);
		struct stored_host host = {.name = name, .release = release};

		cursor_copy(&in, host.numbers, sizeof host.numbers);
		if (!in.failed && !reader_failed(reader))
			visit(argument, &host);
		free(name);
		free(release);
	}
}

static void end(struct reader *reader)
{
	struct cluster_reader *cluster = reader->cluster;

	buf_free(&cluster->sql);
	buf_free(&cluster->result);
	table_free(&cluster->stats);
	table_free(&cluster->series);
	table_free(&cluster->locations);
	table_free(&cluster->modules);
	table_free(&cluster->contexts);
	buf_free(&cluster->chosen);
	buf_free(&cluster->stacks);
	cluster->stacks_named = 0;
	cluster->has_checked_layout = false;
}

static void detach(struct reader *reader)
{
	link_close(&reader->cluster->link);
	free(reader->cluster);
}

static const struct reading_functions functions = {
	.resolutions = read_resolutions,
	.series = read_series,
	.first_ms = read_first_ms,
	.windows = cluster_windows,
	.summed_live = cluster_summed_live,
	.unfreed = cluster_unfreed,
	.ends = cluster_ends,
	.peaks = cluster_peaks,
	.checks = cluster_checks,
	.processes = read_processes,
	.live = cluster_live,
	.levels = cluster_levels,
	.level_changes = cluster_level_changes,
	.stats = read_stats,
	.residency = cluster_residency,
	.hosts = read_hosts,
	.find_contexts = cluster_find_contexts,
	.context_handles = cluster_context_handles,
	.context_id = cluster_context_id,
	.context = cluster_read_context,
	.load_location = cluster_load_location,
	.end = end,
	.close = detach,
};

int cluster_attach(struct reader *reader, const struct config *config, struct problem *problem)
{
	if (!(reader->cluster = calloc(1, sizeof *reader->cluster)))
		return problem_set(problem, -ENOMEM, "out of memory");
	reader->cluster->stats = TABLE_OF(struct process_stats);
	reader->cluster->contexts = TABLE_OF(struct cluster_context);
	reader->cluster->series = reader->cluster->locations = reader->cluster->modules =
		TABLE_OF(struct cluster_id);
	reader->usual = &functions;
	return link_open(&reader->cluster->link, config, reader->cancelled, problem);
}

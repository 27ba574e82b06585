/* Reads the rows that hold figures: windows, live blocks and levels, from SQLite. */
#include "daemon/store/db/columns.h"
#include "daemon/store/db/evictions.h"
#include "daemon/store/db/last_levels.h"
#include "daemon/store/read/reader_source.h"

/* Every statement selects a window's start, a context and a tally, and then what else it has. */
#define REST_COLUMN (2 + TALLY_COLUMN_COUNT)
#define TOTAL_COLUMNS FIELD_NAMES(MIB_TOTALS)

/* The parameters: ?1 the series or process, ?2 the resolution, ?3 and ?4 where to begin. */
#define FROM_KEY \
	" AND resolution = ?2 AND (start_ms, context) >= (?3, ?4) ORDER BY start_ms, context"
#define LIVE(rest)                              \
	"SELECT 0, context, " LIVE_COLUMNS rest \
	" FROM live WHERE process = ?1 AND context >= ?4 ORDER BY context"
#define ONE_LIVE(rest) \
	"SELECT 0, context, " LIVE_COLUMNS rest " FROM live WHERE process = ? AND context = ?"
/* Up to this many contexts, looking each one up is cheaper than scanning. */
#define FEW_CONTEXTS 64
#define BY_DETAIL(select)                                                                \
	{                                                                                \
		[DETAIL_ALL] = select(", " MIB_COLUMNS),                                 \
		[DETAIL_TOTALS] = select(", " TOTAL_COLUMNS), [DETAIL_NONE] = select("") \
	}

struct pass {
	struct db *db;
	const struct series *series;
	struct scan scan;
	reading_visitor *visit;
	void *argument;
};

static void read_totals(sqlite3_stmt *row, struct mib *mib)
{
	int column = REST_COLUMN;

	if (!db_optional(row, column))
		return;
	for (size_t i = 0; i < MIB_FIELD_COUNT; i++)
		mib->field[i] = UNKNOWN;
#define X(name) mib->name = db_optional(row, column++);
	MIB_TOTALS(X)
#undef X
}

static void copy_totals(const struct mib *stored, struct mib *mib)
{
	memset(mib->field, mib_is_empty(stored) ? 0 : UNKNOWN, sizeof mib->field);
	if (mib_is_empty(stored))
		return;
#define X(name) mib->name = stored->name;
	MIB_TOTALS(X)
#undef X
}

static void visit_row(const struct pass *pass, sqlite3_stmt *row, int64_t start_ms, int64_t context)
{
	struct reading reading = {.context = context, .time_ms = start_ms};

	reading.live = columns_tally(row, 2);
	if (pass->scan.detail == DETAIL_ALL)
		columns_mib(pass->db, row, REST_COLUMN, &reading.mib);
	else if (pass->scan.detail == DETAIL_TOTALS)
		read_totals(row, &reading.mib);
	pass->visit(pass->argument, pass->series, &reading);
	if (reading.mib.buckets)
		mib_clear(&reading.mib);
}

/* Steps through the rows that are wanted, and seeks past those that are not. */
static void read_piece(const struct pass *pass, const char *sql, int64_t owner,
		       const struct range_piece *piece)
{
	sqlite3_stmt *row = db_query(pass->db, sql, "iiii", owner, piece->resolution,
				     piece->from_ms, (int64_t)0);

	while (db_step(pass->db, row)) {
		int64_t start_ms = sqlite3_column_int64(row, 0),
			context = sqlite3_column_int64(row, 1);
		int64_t wanted = packs_next_wanted(pass->scan.contexts, context);

		if (start_ms + (wanted == UNKNOWN) >= piece->to_ms)
			break;
		if (wanted == context)
			visit_row(pass, row, start_ms, context);
		else
			row = db_query(pass->db, sql, "iiii", owner, piece->resolution,
				       start_ms + (wanted == UNKNOWN), MAX(wanted, 0));
	}
	sqlite3_reset(row);
}

static void read_pieces(struct pass *pass, const char *sql, struct series_set series,
			const struct range *range)
{
	for (size_t i = 0; i < series.count; i++) {
		pass->series = &series.all[i];
		for (size_t piece = 0; piece < range->count; piece++)
			read_piece(pass, sql, pass->series->row, &range->pieces[piece]);
	}
}

static void visit_windows(void *argument, int64_t start_ms, const struct context_row *rows,
			  size_t count)
{
	const struct pass *pass = argument;
	struct reading reading = {.time_ms = start_ms};

	for (const struct context_row *row = rows; row < rows + count; row++) {
		reading.context = row->context;
		reading.allocated = row->tally;
		if (pass->scan.detail == DETAIL_ALL)
			reading.mib = row->mib;
		else if (pass->scan.detail == DETAIL_TOTALS)
			copy_totals(&row->mib, &reading.mib);
		pass->visit(pass->argument, pass->series, &reading);
	}
}

void local_windows(struct reader *reader, struct series_set series, const struct range *range,
		   const struct scan *scan, reading_visitor *visit, void *argument)
{
#define AS_BIT(name) | PACK_FIELD(name)
	static const uint32_t columns[] = {[DETAIL_ALL] = PACK_ALL,
					   [DETAIL_TOTALS] = PACK_TALLIES MIB_TOTALS(AS_BIT),
					   [DETAIL_NONE] = PACK_TALLIES};
	struct pass pass = {&reader->db, NULL, *scan, visit, argument};
	struct resolution resolutions[RESOLUTION_IDS];
	bool adds_first = false;

	/* A context has a row in many minutes. Only then is a table of sums worth its memory. */
	for (size_t i = 0; i < range->count; i++)
		adds_first |= range->pieces[i].resolution == RESOLUTION_FINEST;
	adds_first &= !scan->contexts && scan->detail == DETAIL_NONE && !scan->by_window;
	resolutions_read_for(pass.db, (struct service){0}, resolutions);
	for (size_t each = 0; each < series.count; each++) {
		pass.series = &series.all[each];
		if (adds_first)
			sums_read(pass.db, resolutions, pass.series, range, visit, argument);
		for (size_t i = 0; !adds_first && i < range->count; i++)
			packs_read(pass.db,
				   &(struct pack_scan){PACKS_OF_WINDOWS, pass.series->row,
						       range->pieces[i], columns[scan->detail],
						       scan->contexts},
				   visit_windows, &pass);
	}
}

void local_summed_live(struct reader *reader, struct series_set series, const struct range *range,
		       const struct scan *scan, reading_visitor *visit, void *argument)
{
	struct pass pass = {&reader->db,
			    NULL,
			    {.detail = DETAIL_NONE, .contexts = scan->contexts},
			    visit,
			    argument};

	read_pieces(&pass,
		    "SELECT start_ms, context, " LIVE_COLUMNS
		    " FROM summed_live WHERE series = ?1" FROM_KEY,
		    series, range);
}

#define UNFREED(condition)                        \
	"SELECT start_ms, context, " LIVE_COLUMNS \
	" FROM unfreed WHERE series = ?1" condition FROM_KEY

void local_unfreed(struct reader *reader, struct series_set series, const struct range *range,
		   const struct scan *scan, reading_visitor *visit, void *argument)
{
	struct pass pass = {&reader->db,
			    NULL,
			    {.detail = DETAIL_NONE, .contexts = scan->contexts},
			    visit,
			    argument};

	read_pieces(&pass, UNFREED(" AND context != 0"), series, range);
}

void local_ends(struct reader *reader, struct series_set series, const struct range *range,
		reading_visitor *visit, void *argument)
{
	int64_t whole = 0;
	struct buf contexts = {.data = (uint8_t *)&whole, .size = sizeof whole};
	struct pass pass = {
		&reader->db, NULL, {.detail = DETAIL_NONE, .contexts = &contexts}, visit, argument};

	read_pieces(&pass, UNFREED(""), series, range);
}

void local_peaks(struct reader *reader, struct process_set processes, const struct range *range,
		 bool of_stacks, peak_visitor *visit, void *argument)
{
	for (size_t i = 0; i < processes.count * range->count; i++) {
		const struct process *process = &processes.all[i / range->count];
		const struct range_piece *piece = &range->pieces[i % range->count];
		sqlite3_stmt *row = db_query(
			&reader->db,
			"SELECT context, time_ms, bytes, variance FROM peaks WHERE process = ?"
			" AND resolution = ? AND start_ms >= ? AND start_ms < ? AND (context > 0) = ?",
			"iiiii", process->row, piece->resolution, piece->from_ms, piece->to_ms,
			(int64_t)of_stacks);

		while (db_step(&reader->db, row))
			visit(argument, process, db_optional(row, 0),
			      &(struct peak){db_optional(row, 1), db_optional(row, 2),
					     sqlite3_column_double(row, 3)});
	}
}

void local_checks(struct reader *reader, struct series_set series, const struct range *range,
		  checks_visitor *visit, void *argument)
{
	for (size_t i = 0; i < series.count * range->count; i++) {
		const struct range_piece *piece = &range->pieces[i % range->count];
		sqlite3_stmt *row = db_query(
			&reader->db,
			"SELECT context, kind, count FROM sanitizer_stats"
			" WHERE resolution = ? AND series = ? AND start_ms >= ? AND start_ms < ?",
			"iiii", piece->resolution, series.all[i / range->count].row, piece->from_ms,
			piece->to_ms);

		while (db_step(&reader->db, row))
			visit(argument, sqlite3_column_int64(row, 0),
			      &(struct checks){sqlite3_column_int64(row, 1),
					       sqlite3_column_int64(row, 2)});
	}
}

static void look_up_live(const struct pass *pass, int64_t process)
{
	static const char *const sql[] = BY_DETAIL(ONE_LIVE);
	const int64_t *contexts = BUF_ITEMS(pass->scan.contexts, int64_t);

	for (size_t i = 0; i < BUF_COUNT(pass->scan.contexts, int64_t); i++) {
		sqlite3_stmt *row =
			db_query(pass->db, sql[pass->scan.detail], "ii", process, contexts[i]);

		while (db_step(pass->db, row))
			visit_row(pass, row, 0, contexts[i]);
	}
}

void local_live(struct reader *reader, struct process_set processes, const struct scan *scan,
		reading_visitor *visit, void *argument)
{
	static const char *const sql[] = BY_DETAIL(LIVE);
	static const struct range_piece one_window = {.to_ms = 1};
	struct pass pass = {&reader->db, NULL, *scan, visit, argument};

	for (size_t i = 0; i < processes.count; i++) {
		pass.series = processes.all[i].series;
		if (scan->contexts && BUF_COUNT(scan->contexts, int64_t) <= FEW_CONTEXTS)
			look_up_live(&pass, processes.all[i].row);
		else
			read_piece(&pass, sql[scan->detail], processes.all[i].row, &one_window);
	}
}

static void visit_levels(void *argument, int64_t start_ms UNUSED, const struct context_row *rows,
			 size_t count)
{
	const struct pass *pass = argument;

	for (const struct context_row *row = rows; row < rows + count; row++)
		pass->visit(pass->argument, pass->series,
			    &(struct reading){row->context, .live = row->tally,
					      .time_ms = row->mib.reported_ms});
}

void local_level_changes(struct reader *reader, const struct process *process,
			 const struct range *range, const struct scan *scan, reading_visitor *visit,
			 void *argument)
{
	struct pass pass = {&reader->db, process->series, *scan, visit, argument};

	for (size_t i = 0; i < range->count; i++)
		packs_read(pass.db,
			   &(struct pack_scan){PACKS_OF_LEVELS, process->row, range->pieces[i],
					       PACK_ALL, scan->contexts},
			   visit_levels, &pass);
}

static void read_levels(const struct pass *pass, int64_t process, int64_t time_ms)
{
	/* Fine rows are needed only within the coarser window that the time falls in. */
	const int64_t from_ms[RESOLUTION_IDS] = {window_start(time_ms, HOUR_MS),
						 window_start(time_ms, DAY_MS)};
	struct table levels = TABLE_OF(struct last_level);

	for (int64_t i = 0; i < RESOLUTION_IDS; i++)
		last_levels_read(pass->db,
				 &(struct pack_scan){PACKS_OF_LEVELS,
						     process,
						     {i, from_ms[i], time_ms},
						     PACK_ALL,
						     pass->scan.contexts},
				 time_ms, &levels);
	TABLE_FOREACH (struct last_level, level, &levels)
		if (level->live.count)
			pass->visit(pass->argument, pass->series,
				    &(struct reading){level->key, .live = level->live,
						      .time_ms = level->changed_ms});
	table_free(&levels);
}

void local_levels(struct reader *reader, struct process_set processes, int64_t time_ms,
		  const struct scan *scan, reading_visitor *visit, void *argument)
{
	for (size_t i = 0; i < processes.count; i++)
		read_levels(&(struct pass){&reader->db, processes.all[i].series, *scan, visit,
					   argument},
			    processes.all[i].row, time_ms);
}

int64_t local_first_ms(struct reader *reader, struct series_set series, int64_t resolution)
{
	static const char sql[] =
		"SELECT min(start_ms) FROM window_packs WHERE resolution = ? AND series = ?";
	struct db *db = &reader->db;
	int64_t first_ms = UNKNOWN;

	for (size_t i = 0; i < series.count && MEMORY_IS_IN(db->memory, KINDS_WITH_WINDOWS); i++)
		first_ms = time_earlier(
			first_ms,
			db_integer(db, db_query(db, sql, "ii", resolution, series.all[i].row),
				   UNKNOWN));
	return first_ms;
}

/* Packs against a plain array of rows, as the daemon reads them and as the views do. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#include "daemon/store/db/columns.h"
#include "daemon/store/db/packs.h"
#include "tests/unit/database.h"

#define CONTEXTS 900
#define ROUNDS 14

static const struct pack_window window = {PACKS_OF_WINDOWS, 1, RESOLUTION_HOUR, 3600000};
static struct context_row model[CONTEXTS];
static size_t visited;

static uint64_t below(uint64_t limit)
{
	static uint64_t draws;

	draws++;
	return hash64(&draws, sizeof draws, 0) % limit;
}

static int64_t number_of(uint64_t bits)
{
	return (int64_t)(below(INT64_MAX) >> (63 - below(bits + 1)));
}

/* As a runtime makes them, so that the predictions are often right. */
static struct context_row likely_row(int64_t context, int64_t weight)
{
	struct context_row row = {.context = context};
	struct mib_chain chain = {0};

	for (uint64_t left = 1 + below(4); left; left--) {
		int64_t born_ms = number_of(17);
		struct mib_block block = {(16 << context % 12) + (context % 3 ? 0 : number_of(9)),
					  weight,
					  born_ms,
					  born_ms + number_of(9),
					  1,
					  1,
					  UNKNOWN,
					  true};

		tally_add_block(&row.tally, block.size, weight);
		if (context % 7)
			mib_add_block(&row.mib, &chain, &block);
	}
	return row;
}

/* With `odds`, one row in so many has each of the traits that need a pack of their own. */
static struct context_row random_row(int64_t context, uint64_t bits, uint64_t odds)
{
	struct context_row row = {context, .tally = {1 + number_of(MIN(bits, 62)), number_of(bits),
						     number_of(bits), (double)number_of(bits),
						     (double)number_of(bits)}};

	if (odds && !below(odds))
		row.tally.bytes_variance += 0.25;
	if (!below(5))
		return row;
	for (int i = 1; i < MIB_FIELD_COUNT; i++)
		row.mib.field[i] = i % 5 == 0 || (i % 5 == 1 && !below(4)) ? UNKNOWN
				   : i % 7 == 0				   ? 3
									   : number_of(bits);
	row.mib.AllocCount = 1 + number_of(20);
	row.mib.reported_ms = 1700000000000 + number_of(30);
	if (odds && !below(odds) && mib_reserve_buckets(&row.mib, 3))
		row.mib.histogram[2] = 1;
	return row;
}

static struct context_row row_of_kind(int64_t context, uint64_t kind)
{
	struct context_row row = kind < 2 ? likely_row(context, kind ? 999 : 1)
					  : random_row(context, kind == 2 ? 20 : 62, 0);

	assert_true(pack_can_share(&row, PACK_WINDOW_COLUMNS));
	return row;
}

struct kind_of_rows {
	uint64_t bits, odds;
	int64_t weight; /* for likely rows, or 0 */
};

static void add_random_rows(struct kind_of_rows kind)
{
	static struct context_row rows[2 * CONTEXTS];
	static struct row_change changes[2 * CONTEXTS];
	uint64_t step = 2 + number_of(below(2) ? 7 : 4);
	size_t count = 0;

	for (uint64_t context = below(CONTEXTS); context < CONTEXTS && count < COUNT_OF(rows);
	     context += below(step), count++) {
		rows[count] = kind.weight ? likely_row((int64_t)context, kind.weight)
					  : random_row((int64_t)context, kind.bits, kind.odds);
		changes[count] = (struct row_change){1, 0, (int64_t)context, &rows[count].tally,
						     &rows[count].mib};
		tally_add(&model[context].tally, &rows[count].tally);
		assert_true(mib_merge(&model[context].mib, &rows[count].mib));
	}
	packs_write(&db, &window, changes, count);
	for (size_t i = 0; i < count; i++)
		mib_clear(&rows[i].mib);
}

static void compare(void *unused UNUSED, int64_t start_ms, const struct context_row *rows,
		    size_t count)
{
	assert_int_equal(start_ms, window.start_ms);
	for (const struct context_row *row = rows; row < rows + count; row++, visited++) {
		const struct context_row *wanted = &model[row->context];

		assert_memory_equal(&row->tally, &wanted->tally, sizeof row->tally);
		assert_memory_equal(&row->mib, &wanted->mib, offsetof(struct mib, histogram));
		assert_int_equal(row->mib.buckets, wanted->mib.buckets);
		if (row->mib.buckets)
			assert_int_equal(row->mib.histogram[2], wanted->mib.histogram[2]);
	}
}

static size_t visit_packs(const struct buf *contexts)
{
	visited = 0;
	packs_read(
		&db,
		&(struct pack_scan){
			PACKS_OF_WINDOWS, 1, {RESOLUTION_HOUR, 0, RANGE_OPEN}, PACK_ALL, contexts},
		compare, NULL);
	return visited;
}

static size_t visit_view(void)
{
	sqlite3_stmt *row = db_query(&db,
				     "SELECT start_ms, context, " ALLOCATED_COLUMNS ", " MIB_COLUMNS
				     " FROM windows",
				     "");

	for (visited = 0; db_step(&db, row);) {
		struct context_row read = {db_optional(row, 1), .tally = columns_tally(row, 2)};

		columns_mib(&db, row, 2 + TALLY_COLUMN_COUNT, &read.mib);
		compare(NULL, db_optional(row, 0), &read, 1);
		mib_clear(&read.mib);
	}
	return visited;
}

static void compare_all(void)
{
	size_t stored = 0, stored_of_some = 0;
	struct buf some = {0};

	db_begin(&db);
	for (int64_t context = 0; context < CONTEXTS; context++) {
		const struct context_row *found = packs_find(&db, &window, context);

		assert_int_equal(found != NULL, model[context].tally.count != 0);
		compare(NULL, window.start_ms, found, found != NULL);
		stored += found != NULL;
		if (!below(150) && buf_push(&some, &context, sizeof context))
			stored_of_some += found != NULL;
	}
	assert_int_equal(visit_packs(NULL), stored);
	assert_int_equal(visit_packs(&some), stored_of_some);
	assert_int_equal(visit_view(), stored);
	assert_true(db_end(&db));
	buf_free(&some);
}

static void rows_come_back_as_they_were_added(void **state UNUSED)
{
	static const struct kind_of_rows cases[] = {
		{.bits = 0},   {.bits = 9},	{.bits = 30, .odds = 50},
		{.bits = 52},  {.bits = 63},	{.bits = 63, .odds = 3},
		{.weight = 1}, {.weight = 999}, {.weight = 500000000}};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		for (int round = 0; round < ROUNDS; round++) {
			add_random_rows(cases[i]);
			assert_int_equal(db.error, 0);
			compare_all();
		}
		db_script(&db, "DELETE FROM window_packs");
		for (size_t context = 0; context < CONTEXTS; context++)
			mib_clear(&model[context].mib);
		memset(model, 0, sizeof model);
	}
}

static void rows_that_come_one_by_one_share_packs(void **state UNUSED)
{
	for (int64_t i = 0; i < CONTEXTS; i++) {
		struct context_row row = random_row(i * 7 % CONTEXTS, 20, 0);

		packs_write_rows(&db, &window, &row, 1);
	}
	assert_in_range(db_integer(&db, db_query(&db, "SELECT count(*) FROM window_packs", ""), 0),
			CONTEXTS / PACK_ROWS + 1, 2 * CONTEXTS / PACK_ROWS + 1);
}

static void keep_rows(void *kept, int64_t start_ms UNUSED, const struct context_row *rows,
		      size_t count)
{
	assert_int_equal(count, 2);
	memcpy(kept, rows, count * sizeof *rows);
}

/* A stored pack must keep its meaning, so its predictions may never change. */
static void a_stored_pack_has_known_rows(void **state UNUSED)
{
	static const struct tally tallies[] = {{10, 320, 2, 40, 40960}, {12, 400, 3, 38, 41382}};
	struct context_row rows[2];
	sqlite3_stmt *row;

	db_script(&db, "INSERT INTO level_packs VALUES (1, 1, 0, 9, 2, 7, 10, 320, 2, 0, 0, 5000,"
		       " '01020304050000', x'CCCCCAB1B2B80B1B2A')");
	packs_read(&db, &(struct pack_scan){PACKS_OF_LEVELS, 1, {1, 0, 1}, PACK_ALL, NULL},
		   keep_rows, rows);
	row = db_query(&db, "SELECT context, changed_ms, " LIVE_COLUMNS " FROM levels", "");
	for (int i = 0; i < 2; i++) {
		struct tally viewed;

		assert_true(db_step(&db, row));
		viewed = columns_tally(row, 2);
		assert_int_equal(rows[i].context, 7 + 2 * i);
		assert_int_equal(db_optional(row, 0), 7 + 2 * i);
		assert_int_equal(rows[i].mib.reported_ms, 5000);
		assert_int_equal(db_optional(row, 1), 5000);
		assert_memory_equal(&rows[i].tally, &tallies[i], sizeof viewed);
		assert_memory_equal(&viewed, &tallies[i], sizeof viewed);
	}
	assert_false(db_step(&db, row));
}

/* Rows of one kind often fit the layout of the others; those of another kind often do not. */
static void a_patched_pack_has_the_rows_of_a_new_one(void **state UNUSED)
{
	static struct context_row before[PACK_ROWS], after[2 * PACK_ROWS], changed[2 * PACK_ROWS],
		decoded[PACK_ROWS];
	static struct pack_space space, patched_space;
	int patched = 0;

	for (int round = 0; round < 600; round++) {
		size_t stored = 0, total = 0, count = 0, span = 8 + below(PACK_ROWS);
		uint64_t gaps = below(2) ? 4 : INT64_MAX, kind = below(4),
			 other = below(3) ? kind : below(4);
		struct pack pack;

		for (int64_t context = 0; context < (int64_t)span; context++) {
			bool is_stored = context && below(gaps) && stored < PACK_ROWS;

			if (is_stored)
				after[total] = before[stored++] = row_of_kind(context, kind);
			if (!below(9))
				after[total] = changed[count++] = row_of_kind(context, other);
			total += is_stored || (count && changed[count - 1].context == context);
		}
		if (stored < 2 || !count)
			continue;
		pack = pack_encode(before, stored, PACK_WINDOW_COLUMNS, &space);
		if (!pack_patch(&pack, changed, count, &patched_space))
			continue;
		patched++;
		assert_int_equal(pack_decode(&pack, PACK_ALL, NULL, decoded), total);
		assert_memory_equal(decoded, after, total * sizeof *after);
	}
	assert_in_range(patched, 200, 550);
}

static void a_damaged_pack_is_refused_or_read_within_its_bounds(void **state UNUSED)
{
	static struct context_row rows[PACK_ROWS];
	static struct pack_space space, patched;
	int refused = 0;

	for (int round = 0; round < 2000; round++) {
		size_t count = 2 + below(9);
		struct context_row changed;
		struct pack pack;
		uint8_t *digits;

		for (size_t i = 0; i < count; i++)
			rows[i] = random_row((int64_t)i, 50, 0);
		pack = pack_encode(rows, count, PACK_WINDOW_COLUMNS, &space);
		space.digits[below(pack.digits.size)] = (uint8_t)below(256);
		space.layout[below(pack.layout.size)] ^= below(2) ? 0 : (uint8_t)below(256);
		pack.count += below(8) ? 0 : below(300);
		assert_non_null(digits = malloc(pack.digits.size));
		pack.digits.data = memcpy(digits, space.digits, pack.digits.size);
		changed = random_row((int64_t)below(12), 50, 0);
		refused += pack_decode(&pack, PACK_ALL, NULL, rows) < 0;
		if (pack_patch(&pack, &changed, 1, &patched))
			pack_decode(&pack, PACK_ALL, NULL, rows);
		free(digits);
	}
	assert_in_range(refused, 1000, 1999);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		DATABASE_TEST(rows_come_back_as_they_were_added),
		DATABASE_TEST(rows_that_come_one_by_one_share_packs),
		DATABASE_TEST(a_stored_pack_has_known_rows),
		cmocka_unit_test(a_patched_pack_has_the_rows_of_a_new_one),
		cmocka_unit_test(a_damaged_pack_is_refused_or_read_within_its_bounds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

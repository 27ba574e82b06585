/* Adds up the minutes of each context before the visit, which costs far more than an addition. */
#include "daemon/store/db/packs.h"
#include "daemon/store/read/reader_source.h"

struct context_sum {
	int64_t key;
	struct tally allocated;
};

struct summing {
	struct db *db;
	struct table sums;
	size_t next; /* minutes mostly have the same contexts, so this sum is likely to be the next
		      */
};

static void add_rows(void *argument, int64_t start_ms UNUSED, const struct context_row *rows,
		     size_t count)
{
	struct summing *summing = argument;
	struct table *sums = &summing->sums;

	for (const struct context_row *row = rows; row < rows + count; row++) {
		struct context_sum *sum =
			summing->next < sums->count ? table_at(sums, summing->next) : NULL;

		if (!sum || sum->key != row->context) {
			if (!(sum = db_allocated(summing->db,
						 table_insert(sums, &row->context, NULL))))
				return;
			summing->next = table_index(sums, sum);
		}
		summing->next++;
		tally_add(&sum->allocated, &row->tally);
	}
}

void sums_read(struct db *db, const struct series *series, const struct range_piece *piece,
	       reading_visitor *visit, void *argument)
{
	struct summing summing = {db, TABLE_OF(struct context_sum), 0};

	packs_read(
		db,
		&(struct pack_scan){PACKS_OF_WINDOWS, series->row, *piece, .columns = PACK_TALLIES},
		add_rows, &summing);
	TABLE_FOREACH (struct context_sum, sum, &summing.sums)
		visit(argument, series,
		      &(struct reading){.context = sum->key, .allocated = sum->allocated});
	table_free(&summing.sums);
}

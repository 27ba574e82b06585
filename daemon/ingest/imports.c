#include "daemon/ingest/imports.h"

#include "daemon/core/counters.h"
#include "daemon/ingest/commit.h"
#include "daemon/store/db/resolutions.h"
#include "daemon/store/write/items.h"

#define MAX_UNREAD_REPLY_BYTES ((size_t)1 << 20)

enum wire_skip imports_reason_to_skip(struct ingest *ingest, const struct import_change *import)
{
	struct slice digest = {import->key.digest, sizeof import->key.digest};
	struct resolution resolutions[RESOLUTION_IDS];
	struct db *db = &ingest->db;
	bool is_stored;

	db_begin(db);
	is_stored = items_have_import(db, digest, import->key.uid);
	resolutions_read(db, resolutions);
	db_end(db);
	if (is_stored || table_find(&ingest->filling.imports, &import->key) ||
	    table_find(&ingest->writing.imports, &import->key))
		return WIRE_SKIP_DUPLICATE;
	if (import->time_ms < resolutions[RESOLUTION_COARSEST].complete_since_ms)
		return WIRE_SKIP_EXPIRED;
	return 0;
}

const char *imports_reply_skipped(struct buf *output, int64_t number, enum wire_skip reason)
{
	counters.duplicate_batches += reason == WIRE_SKIP_DUPLICATE;
	if (output->size > MAX_UNREAD_REPLY_BYTES)
		return "the importer does not read the replies";
	wire_put_numbers(output, WIRE_SKIPPED, (uint64_t[]){(uint64_t)number, reason}, 2);
	return output->failed ? "out of memory" : NULL;
}

const char *imports_merge(struct ingest *ingest, struct series_item *series,
			  const struct wire_batch *batch, struct buf *replies)
{
	struct import_change import = {{.uid = series->info.uid}, series, batch->time_ms};
	size_t count = ingest->record_count;
	enum wire_skip reason;

	if (!batch->digest.size)
		return "an imported batch has no digest";
	memcpy(import.key.digest, batch->digest.data, sizeof import.key.digest);
	reason = imports_reason_to_skip(ingest, &import);
	if (ingest->db.error)
		return "the daemon cannot read its database";
	if (reason)
		return imports_reply_skipped(replies, batch->number, reason);
	if (!changes_add_import(&ingest->filling, &import, ingest->daemon->config->window_ms,
				ingest->records, count))
		return "out of memory";
	counters.batches++;
	counters.records += (int64_t)count;
	commit_soon(ingest);
	return NULL;
}

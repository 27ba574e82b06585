/*
 * Each table of figures has a twin for each kind of memory but the heap: the same columns, under a
 * prefixed name. SQL is written once, for the heap's tables, and db_query directs it to the twins
 * of db->memory. So nothing that reads the heap's tables ever meets another kind.
 */
#pragma once

#include "daemon/store/db/db.h"

/* X(prefix, enum memory_kind as text), with the heap first. */
// clang-format off
#define TWIN_PREFIXES(X)                                                              \
	X("", "0") X("mmap_", "1") X("inherited_", "2") X("elsewhere_", "3")          \
	X("watched_", "4") X("unjudged_", "5") X("idle_1s_", "6") X("idle_5s_", "7")  \
	X("idle_10s_", "8") X("idle_30s_", "9") X("idle_2m_", "10")                   \
	X("idle_10m_", "11") X("idle_1h_", "12") X("idle_1d_", "13")
#define WINDOW_PREFIXES(X) X("", "0") X("mmap_", "1") X("watched_", "4")
// clang-format on

#define FIRST_VERSION_WITH_TWINS 9
#define FIRST_VERSION_WITH_PACKS 13

/*
 * Moves db->memory to the first kind of the set from `first` on. At the end it is the heap again.
 */
bool twins_advance(struct db *db, enum memory_kinds kinds, unsigned first);

/* Runs a statement for each kind in a set. It must not nest, nor leave early. */
#define FOREACH_MEMORY(db, kinds)                             \
	for (bool more_ = twins_advance(db, kinds, 0); more_; \
	     more_ = twins_advance(db, kinds, (db)->memory + 1))

/* For the writer: sets db->lacks_idle, which series_make_row then keeps up to date. */
void twins_note_unused(struct db *db);

/* Appends the SQL, with the twins' names in place of the heap's. */
void twins_put_sql(struct buf *out, const char *sql, enum memory_kind memory);

/* Creates the twins that are missing. A migration that alters a table must alter its twins too. */
void twins_create(struct db *db, int64_t version);

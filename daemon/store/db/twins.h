/*
 * Each table of figures has a twin for each kind of memory but the heap: the same columns, under a
 * prefixed name. SQL is written once, for the heap's tables, and db_query directs it to the twins
 * of db->memory. So nothing that reads the heap's tables ever meets another kind.
 */
#pragma once

#include "daemon/store/db/db.h"

/* X(prefix, enum memory_kind as text), with the heap first. */
#define TWIN_PREFIXES(X) X("", "0") X("mmap_", "1") X("inherited_", "2") X("elsewhere_", "3")

/* Runs a statement for each of the first `count` kinds. It must not nest, nor leave early. */
#define FOREACH_MEMORY(db, count)                                                                \
	for ((db)->memory = MEMORY_HEAP; (db)->memory < (count) || ((db)->memory = MEMORY_HEAP); \
	     (db)->memory++)

/* Appends the SQL, with the twins' names in place of the heap's. */
void twins_put_sql(struct buf *out, const char *sql, enum memory_kind memory);

/* Creates the twins that are missing. A migration that alters a table must alter its twins too. */
void twins_create(struct db *db);

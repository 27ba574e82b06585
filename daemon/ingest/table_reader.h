/*
 * A thread that watches the shared tables of one user, and hands what it reads to the loop. With a
 * thread for each user, a table that is huge or that blocks delays only its own user's others.
 */
#pragma once

#include <event2/event.h>
#include <sys/queue.h>

#include "daemon/ingest/table_watch.h"

struct table_reader;

struct read_table {
	struct table_watch watch;
	struct table_reader *reader;
	TAILQ_ENTRY(read_table) link;
};

/* The thread waits until the loop has answered. */
struct table_delivery {
	struct read_table *table;
	const struct buf *messages; /* NULL: the table is closed, and the loop may free it */
	bool is_last;		    /* of a reading */
	enum table_fate fate;	    /* of a closed table */
};

/* The rest is for the loop. `news` is activated for each delivery and each finished round. */
struct table_reader *table_reader_start(struct event *news, uint64_t commits_done);

/*
 * Closes the tables that are left, and frees the reader. False if the thread is stuck: the reader
 * and its tables must then never be freed.
 */
bool table_reader_stop(struct table_reader *reader);

void table_reader_add(struct table_reader *reader, struct read_table *table);

/* Has the table read now, at its process's request. */
void table_reader_hurry(struct read_table *table);

/* Asks for a round that finds every process that has ended; with `reads_all`, every change too. */
void table_reader_ask(struct table_reader *reader, uint64_t round, bool reads_all);
bool table_reader_has_done(struct table_reader *reader, uint64_t round);

void table_reader_note_commit(struct table_reader *reader, uint64_t commits_done);

/* NULL if none waits. */
const struct table_delivery *table_reader_delivery(struct table_reader *reader);
void table_reader_answer(struct table_reader *reader, bool is_accepted, uint64_t commit);

#include "daemon/ingest/tables.h"

#include <stdlib.h>
#include <unistd.h>

#include "daemon/core/counters.h"
#include "daemon/core/log.h"
#include "daemon/core/timer.h"
#include "daemon/ingest/commit.h"
#include "daemon/ingest/limits.h"
#include "daemon/ingest/processes.h"
#include "daemon/ingest/session.h"
#include "daemon/ingest/table_reader.h"
#include "daemon/ingest/table_store.h"

struct held_table {
	struct read_table read; /* the reader's, except while it waits for an answer */
	struct session session;
	struct account account;
	LIST_ENTRY(held_table) link;
};

/* A user with at least one table. */
struct table_owner {
	int64_t uid;
	struct table_reader *reader;
	LIST_HEAD(, held_table) tables;
	LIST_ENTRY(table_owner) link;
};

static struct table_owner *find_owner(const struct ingest *ingest, int64_t uid)
{
	struct table_owner *owner;

	LIST_FOREACH (owner, &ingest->table_owners, link)
		if (owner->uid == uid)
			break;
	return owner;
}

static struct table_owner *add_owner(struct ingest *ingest, int64_t uid)
{
	struct table_owner *owner = calloc(1, sizeof *owner);

	if (!owner ||
	    !(owner->reader = table_reader_start(ingest->table_news, ingest->commits_done))) {
		free(owner);
		return NULL;
	}
	owner->uid = uid;
	LIST_INSERT_HEAD(&ingest->table_owners, owner, link);
	return owner;
}

static const struct account *update_account(struct held_table *table)
{
	limits_set_account(table->session.ingest, &table->account,
			   sizeof *table + table->read.watch.seen.capacity +
				   session_bytes(&table->session),
			   1 + (table->read.watch.residency.rollup_fd >= 0));
	return &table->account;
}

static void free_table(struct held_table *table)
{
	limits_close_account(table->session.ingest, &table->account);
	if (table->read.watch.residency.rollup_fd >= 0)
		close(table->read.watch.residency.rollup_fd);
	session_free(&table->session);
	free(table);
}

static void remove_table(struct held_table *table)
{
	table->session.process->tables--;
	counters.tables--;
	LIST_REMOVE(table, link);
}

static void remove_owner(struct table_owner *owner)
{
	bool has_stopped = table_reader_stop(owner->reader);

	for (struct held_table *table = LIST_FIRST(&owner->tables), *next; table; table = next) {
		next = LIST_NEXT(table, link);
		remove_table(table);
		if (has_stopped)
			free_table(table);
		else
			session_free(&table->session);
	}
	LIST_REMOVE(owner, link);
	free(owner);
}

/* The table's own HELLO says whose it is, with the rights of whoever sent the descriptor. */
static const char *greet(struct held_table *table)
{
	struct session *session = &table->session;
	struct buf hello = {0};
	const char *wrong = limits_admit_sender(session->ingest, update_account(table));

	if (!wrong && !(wrong = table_watch_greeting(table->read.watch.fd, &hello))) {
		struct cursor in = cursor_over((struct slice){hello.data, hello.size});

		wrong = session_handle(session, &in);
	}
	buf_free(&hello);
	buf_free(&session->replies);
	return wrong || session->process ? wrong : "an import has no shared table";
}

/* After a refusal, the descriptors are still the caller's. `rollup_fd` may be -1. */
static const char *adopt(struct ingest *ingest, int fd, int rollup_fd, const struct ucred *peer,
			 bool is_kept)
{
	struct held_table *table = calloc(1, sizeof *table);
	struct table_owner *owner = NULL;
	const char *wrong;

	if (!table || !limits_open_account(ingest, &table->account, peer->uid)) {
		free(table);
		return "out of memory";
	}
	table->read.watch = (struct table_watch){.fd = fd, .peer = *peer, .is_kept = is_kept};
	residency_watch_init(&table->read.watch.residency, -1);
	session_init(&table->session, ingest, peer);
	if (!(wrong = greet(table))) {
		int64_t uid = table->session.series->info.uid;

		if (!(owner = find_owner(ingest, uid)))
			owner = add_owner(ingest, uid);
	}
	if (!owner) {
		free_table(table);
		return wrong ? wrong : "the daemon cannot start a thread";
	}
	table->read.watch.schema = table->session.schema;
	table->read.watch.residency.rollup_fd = rollup_fd;
	table->read.watch.is_rollup_kept = rollup_fd >= 0;
	table->session.process->tables++;
	counters.tables++;
	LIST_INSERT_HEAD(&owner->tables, table, link);
	table_reader_add(owner->reader, &table->read);
	return NULL;
}

const char *tables_adopt(struct ingest *ingest, int fd, const struct ucred *peer)
{
	const char *wrong = adopt(ingest, fd, -1, peer, false);

	if (wrong)
		close(fd);
	return wrong;
}

static void adopt_kept(void *ingest, int fd, int rollup_fd, const struct ucred *peer)
{
	const char *wrong = adopt(ingest, fd, rollup_fd, peer, true);

	if (!wrong)
		return;
	log_limited("dropping the kept table of pid %d, uid %u: %s", peer->pid, peer->uid, wrong);
	table_store_remove(fd, peer, rollup_fd >= 0);
	close(fd);
	if (rollup_fd >= 0)
		close(rollup_fd);
}

void tables_adopt_rollup(struct ingest *ingest, const struct process_item *process, int fd)
{
	struct table_owner *owner = process ? find_owner(ingest, process->series->info.uid) : NULL;
	struct held_table *table = NULL;

	/* Tables matter more than PSS, so these leave most of the descriptors to them. */
	if (owner && process->tables && counters.tables < ingest->descriptor_budget / 4)
		LIST_FOREACH (table, &owner->tables, link)
			if (table->session.process == process)
				break;
	if (table && table->read.watch.residency.rollup_fd < 0)
		table->read.watch.residency.rollup_fd = fd;
	else
		close(fd);
}

void tables_hurry(struct ingest *ingest, const struct process_item *process)
{
	struct table_owner *owner = find_owner(ingest, process->series->info.uid);
	struct held_table *table;

	if (owner && process->tables)
		LIST_FOREACH (table, &owner->tables, link)
			if (table->session.process == process)
				table_reader_hurry(&table->read);
}

/* Stacks are defined anew for each part, so that an idle table takes no memory for them. */
static bool merge_part(struct held_table *table, const struct table_delivery *delivery)
{
	struct session *session = &table->session;
	struct cursor in =
		cursor_over((struct slice){delivery->messages->data, delivery->messages->size});
	int64_t bytes_before = table->account.user->bytes;
	const char *wrong = session_handle(session, &in);

	definitions_clear(&session->stacks, &session->ingest->catalog);
	if (delivery->is_last)
		definitions_clear(&session->modules, &session->ingest->catalog);
	update_account(table);
	if (wrong ||
	    (wrong = limits_check_memory(session->ingest, &table->account, bytes_before))) {
		counters.bad_messages++;
		log_limited("dropping the shared table of pid %d, uid %u: %s", session->peer.pid,
			    session->peer.uid, wrong);
	}
	return !wrong;
}

static void take_delivery(struct ingest *ingest, struct table_owner *owner,
			  const struct table_delivery *delivery)
{
	struct held_table *table = (struct held_table *)delivery->table;

	if (delivery->messages) {
		bool is_accepted = merge_part(table, delivery);

		table_reader_answer(owner->reader, is_accepted, commit_covering(ingest));
		return;
	}
	if (delivery->fate == TABLE_IS_UNREADABLE)
		processes_note_unread(ingest, table->session.process);
	remove_table(table);
	free_table(table);
	table_reader_answer(owner->reader, true, 0);
	if (LIST_EMPTY(&owner->tables))
		remove_owner(owner);
}

bool tables_merge(struct ingest *ingest)
{
	bool found = false;

	for (struct table_owner *owner = LIST_FIRST(&ingest->table_owners), *next;
	     owner && !ingest->paused; owner = next) {
		const struct table_delivery *delivery = table_reader_delivery(owner->reader);

		next = LIST_NEXT(owner, link);
		if (delivery)
			take_delivery(ingest, owner, delivery);
		found |= delivery != NULL;
	}
	return found;
}

static void on_news(evutil_socket_t fd UNUSED, short events UNUSED, void *argument)
{
	struct ingest *ingest = argument;

	tables_merge(ingest);
	if (ingest->syncs_await_tables)
		event_active(ingest->barrier, 0, 0);
}

uint64_t tables_ask(struct ingest *ingest, bool reads_all)
{
	struct table_owner *owner;

	ingest->table_rounds++;
	LIST_FOREACH (owner, &ingest->table_owners, link)
		table_reader_ask(owner->reader, ingest->table_rounds, reads_all);
	return ingest->table_rounds;
}

bool tables_have_done(struct ingest *ingest, uint64_t round, int64_t uid)
{
	struct table_owner *owner;

	LIST_FOREACH (owner, &ingest->table_owners, link)
		if ((uid == UNKNOWN || uid == owner->uid) &&
		    !table_reader_has_done(owner->reader, round))
			return false;
	return true;
}

void tables_note_commit(struct ingest *ingest)
{
	struct table_owner *owner;

	LIST_FOREACH (owner, &ingest->table_owners, link)
		table_reader_note_commit(owner->reader, ingest->commits_done);
}

bool tables_start(struct ingest *ingest)
{
	ingest->table_news = evtimer_new(ingest->daemon->base, on_news, ingest);
	return ingest->table_news;
}

void tables_recover(struct ingest *ingest)
{
	table_store_recover(adopt_kept, ingest);
}

void tables_stop(struct ingest *ingest)
{
	for (struct table_owner *owner = LIST_FIRST(&ingest->table_owners), *next; owner;
	     owner = next) {
		next = LIST_NEXT(owner, link);
		remove_owner(owner);
	}
	event_free_if_any(ingest->table_news);
}

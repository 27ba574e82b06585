/* What a user's senders may take. Each check returns NULL, or why the connection must close. */
#include <sys/resource.h>

#include "daemon/core/counters.h"
#include "daemon/ingest/internal.h"
#include "daemon/store/write/items.h"

/* For queries, the database and the files that wait for the symbolizer. */
#define RESERVED_DESCRIPTORS 4608
/* The connection, its two events, and their places in the heap and in libevent's table. */
#define CONNECTION_BYTES (sizeof(struct connection) + 512)

int64_t limits_descriptor_budget(void)
{
	struct rlimit files = {0};
	int64_t most;

	getrlimit(RLIMIT_NOFILE, &files);
	most = saturate(MIN(files.rlim_cur, INT32_MAX));
	return most - MIN(most / 2, RESERVED_DESCRIPTORS);
}

static bool has_memory(const struct connection *connection)
{
	const struct ingest *ingest = connection->ingest;

	return users_have_memory(&ingest->catalog.users, connection->user,
				 ingest->daemon->config->max_memory);
}

static const char *refuse_memory(void)
{
	counters.limit_memory++;
	return "this user's senders have used up their share of max-memory";
}

bool limits_have_descriptor(struct connection *connection)
{
	struct ingest *ingest = connection->ingest;

	limits_account(connection);
	return users_have_descriptor(&ingest->catalog.users, connection->user,
				     ingest->descriptor_budget);
}

const char *limits_admit_connection(struct connection *connection)
{
	const char *wrong = NULL;

	if (connection->user->connections > connection->ingest->daemon->config->max_connections)
		wrong = "this user already has as many connections as max-connections allows";
	else if (!limits_have_descriptor(connection))
		wrong = "this user has used up their share of the daemon's file descriptors";
	counters.limit_connections += wrong != NULL;
	return wrong || has_memory(connection) ? wrong : refuse_memory();
}

static void set_account(struct connection *connection, int64_t bytes, int64_t descriptors)
{
	struct users *users = &connection->ingest->catalog.users;

	users_add_bytes(users, connection->user, bytes - connection->bytes);
	users_add_descriptors(users, connection->user, descriptors - connection->descriptors);
	connection->bytes = bytes;
	connection->descriptors = descriptors;
}

void limits_account(struct connection *connection)
{
	const struct session *session = &connection->session;
	size_t bytes = CONNECTION_BYTES + connection->input.capacity + connection->output.capacity +
		       definitions_bytes(&session->modules) + definitions_bytes(&session->stacks);

	set_account(connection, (int64_t)bytes, 1 + (int64_t)session_descriptors(session));
}

void limits_close_account(struct connection *connection)
{
	set_account(connection, 0, 0);
	connection->user->connections--;
}

const char *limits_check_memory(struct connection *connection, int64_t bytes_before)
{
	limits_account(connection);
	if (connection->user->bytes <= bytes_before || has_memory(connection))
		return NULL;
	return refuse_memory();
}

const char *limits_admit_series(struct ingest *ingest, struct series *series)
{
	struct db *db = &ingest->db;
	int64_t stored;

	db->error = 0;
	if (series->is_admitted || items_find_series(db, &series->name)) {
		series->is_admitted = true;
		return NULL;
	}
	stored = db_integer(db,
			    db_query(db, "SELECT count(*) FROM series WHERE uid = ? AND NOT kind",
				     "i", series->name.uid),
			    0);
	if (db->error)
		return "the daemon cannot read its database";
	if (stored + series->item.user->unstored_series >= ingest->daemon->config->max_series) {
		counters.limit_series++;
		return "this user already has as many series as max-series allows";
	}
	series->item.user->unstored_series++;
	series->is_admitted = series->is_unstored = true;
	return NULL;
}

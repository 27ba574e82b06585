#include "daemon/clickhouse/layout.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/clickhouse/rebalance.h"
#include "daemon/clickhouse/schema.h"
#include "proto/base/hash.h"
#include "proto/base/text.h"

#define REBALANCE_HINT                                                              \
	"list every server in the setting clickhouse, and run 'memprofctl cluster " \
	"rebalance --name CLUSTER'"
#define LIST_HINT "check the name in remote_servers, and list the URL of every server, with commas"

/* The name of the cluster that a database's tables are distributed over; "" on a single server. */
#define SELECT_CLUSTER                                                   \
	"SELECT extract(engine_full, '^Distributed.[\\'`]?([^,\\'`]+)')" \
	" FROM system.tables WHERE database = '%s' AND name = 'series'"

/* A cluster as one server's remote_servers has it. A single server has no shards. */
struct layout {
	int64_t shards;
	int64_t digest; /* of their hosts, ports and weights, in order */

	/* The server's own rows are those whose hash modulo `slots` is in this range. */
	int64_t slots, first_slot, end_slot;
};

struct record {
	bool exists, is_moving;
	int64_t revision, shards, digest;
};

/* Reads the next field of a tab-separated result. */
static int64_t next_number(const char **text)
{
	char *end;
	int64_t number = strtoll(*text, &end, 10);

	*text = end;
	return number;
}

/* With `cluster` NULL, of the cluster that the server's tables are distributed over. */
static struct layout read_layout(struct script *script, size_t server, const char *cluster)
{
	struct layout layout = {0};
	const char *line;
	char names[512];

	snprintf(names, sizeof names, cluster ? "'%s'" : SELECT_CLUSTER,
		 cluster ? cluster : script->database);
	line = script_run(script, server,
			  "SELECT replica_num, is_local, shard_weight, port, host_name"
			  " FROM system.clusters WHERE cluster IN (%s) ORDER BY shard_num",
			  names);
	for (; *line; line += strcspn(line, "\n"), line += *line == '\n') {
		bool is_replica = next_number(&line) > 1, is_local = next_number(&line);
		int64_t weight;

		/* The digest is stored, so it must never be worked out in another way. */
		layout.digest =
			(int64_t)(hash64(line, strcspn(line, "\n"), (uint64_t)layout.digest) >> 1);
		weight = next_number(&line);
		if (is_local) {
			layout.first_slot = layout.slots;
			layout.end_slot = layout.slots + weight;
		}
		layout.slots += weight;
		layout.shards++;
		if (is_replica)
			script_fail(
				script, -EINVAL,
				"give memprofd a cluster in remote_servers that has one server in each shard",
				"the cluster has replicas, which memprofd does not support");
	}
	return layout;
}

static struct record read_record(struct script *script, size_t server)
{
	bool had_failed = script->error;
	const char *line = script_run(script, server,
				      "SELECT revision, shards, digest, is_moving, schema_version"
				      " FROM %s.layout ORDER BY revision DESC LIMIT 1",
				      script->database);
	struct record record = {.exists = *line};

	if (script->error == -ENOENT && !had_failed)
		script->error = 0;
	record.revision = next_number(&line);
	record.shards = next_number(&line);
	record.digest = next_number(&line);
	record.is_moving = next_number(&line);
	if (next_number(&line) > SCHEMA_VERSION)
		script_fail(script, -ENOTSUP, "upgrade memprofd on this collector",
			    "a later release of memprofd has changed the tables in ClickHouse");
	return record;
}

static void write_record(struct script *script, size_t server, struct record record)
{
	schema_create_layout_on(script, server);
	script_run(script, server,
		   "INSERT INTO %s.layout (revision, shards, digest, is_moving, schema_version)"
		   " VALUES (%" PRId64 ", %" PRId64 ", %" PRId64 ", %d, %d)",
		   script->database, record.revision, record.shards, record.digest,
		   record.is_moving, SCHEMA_VERSION);
}

static void fail_as_changed(struct script *script, size_t server)
{
	script_fail(
		script, -ESTALE, "undo the change in remote_servers; or " REBALANCE_HINT,
		"the cluster's shards differ from those that the rows at %.100s were written to",
		script->link->servers[server]);
}

static void compare(struct script *script, size_t server, const struct record *record,
		    const struct layout *layout)
{
	if (record->is_moving)
		script_fail(script, -ESTALE,
			    "wait for 'memprofctl cluster rebalance' to finish, or run it again",
			    "the cluster's rows are being moved to new shards");
	if (record->digest != layout->digest)
		fail_as_changed(script, server);
}

/* The large tables are sharded by context, so they are in place if `contexts` is. */
static void check_rows_in_place(struct script *script, size_t server, const struct layout *layout)
{
	static const char *const tables[] = {"contexts",  "locations", "series",
					     "processes", "hosts",     "resolutions"};

	if (!layout->shards)
		script_run(script, server, "SELECT 1 FROM %s.series LIMIT 1", script->database);
	for (size_t i = 0; layout->end_slot && i < COUNT_OF(tables); i++)
		if (script_number(script, server,
				  "SELECT 1 FROM %s.%s_local WHERE NOT (intHash64(id) %% %" PRId64
				  " BETWEEN %" PRId64 " AND %" PRId64 ") LIMIT 1",
				  script->database, tables[i], layout->slots, layout->first_slot,
				  layout->end_slot - 1))
			script_fail(script, -ESTALE, REBALANCE_HINT,
				    "ClickHouse at %.100s has rows that belong to another shard",
				    script->link->servers[server]);
}

/* Revision 0 cannot override a record that another collector writes meanwhile. */
static struct record first_record(const struct layout *layout)
{
	return (struct record){.shards = layout->shards, .digest = layout->digest};
}

static void add_later_tables(struct script *script, size_t server)
{
	char cluster[NAME_MAX];

	snprintf(cluster, sizeof cluster, "%s",
		 script_run(script, server, SELECT_CLUSTER, script->database));
	if (!cluster[0] || text_is_identifier(cluster))
		schema_create_tables_on(script, server, cluster[0] ? cluster : NULL);
}

/* Gives the first release's database its record, and the tables that have been added since. */
static void take_over(struct script *script)
{
	/* The pusher and the reports can all get here at once. They create the tables in turn. */
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	size_t count = script->link->server_count;
	struct layout layouts[MAX_CLICKHOUSE_SERVERS];

	for (size_t i = 0; i < count; i++) {
		layouts[i] = read_layout(script, i, NULL);
		check_rows_in_place(script, i, &layouts[i]);
	}
	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < count; i++)
		add_later_tables(script, i);
	for (size_t i = 0; i < count; i++)
		write_record(script, i, first_record(&layouts[i]));
	pthread_mutex_unlock(&lock);
}

int layout_check(struct link *link, struct problem *problem)
{
	struct script script = script_begin(link, problem);
	struct record record = read_record(&script, LINK_ANY_SERVER);

	if (record.exists) {
		struct layout layout = read_layout(&script, link->server, NULL);

		compare(&script, link->server, &record, &layout);
	} else {
		take_over(&script);
	}
	return script_end(&script);
}

/* Each server is asked by itself, since ON CLUSTER would need ZooKeeper. */
static struct layout read_agreed_layout(struct script *script, const char *cluster,
					bool may_list_more)
{
	int64_t listed = (int64_t)script->link->server_count;
	struct layout layout = {0};

	if (!cluster) {
		if (listed > 1)
			script_fail(script, -EINVAL,
				    "give --name with the cluster's name in their remote_servers",
				    "clickhouse lists %" PRId64 " servers, but no cluster is named",
				    listed);
		return layout;
	}
	layout = read_layout(script, 0, cluster);
	if (!layout.shards || listed < layout.shards || (listed > layout.shards && !may_list_more))
		script_fail(script, -EINVAL, LIST_HINT,
			    "cluster %s has %" PRId64 " servers, and clickhouse lists %" PRId64,
			    cluster, layout.shards, listed);
	for (size_t i = 1; i < (size_t)listed; i++)
		if (read_layout(script, i, cluster).digest != layout.digest)
			script_fail(
				script, -EINVAL,
				"give every server the same shards in remote_servers, in the same order",
				"%.100s and %.100s have different definitions of cluster %s",
				script->link->servers[0], script->link->servers[i], cluster);
	return layout;
}

/* Fails with -ESTALE if the server has rows that were written for another layout. */
static void check_unchanged(struct script *script, size_t server, const struct layout *wanted)
{
	struct record record = read_record(script, server);
	struct layout layout;

	if (record.exists) {
		compare(script, server, &record, wanted);
	} else if (script_number(
			   script, server,
			   "SELECT 1 FROM system.tables WHERE database = '%s' AND name = 'series'",
			   script->database)) {
		layout = read_layout(script, server, NULL);
		if (layout.digest != wanted->digest)
			fail_as_changed(script, server);
		check_rows_in_place(script, server, &layout);
	}
}

int layout_create(struct link *link, const char *cluster, struct problem *problem)
{
	struct script script = script_begin(link, problem);
	struct layout layout = read_agreed_layout(&script, cluster, false);

	for (size_t i = 0; i < link->server_count; i++)
		check_unchanged(&script, i, &layout);
	for (size_t i = 0; i < link->server_count; i++) {
		schema_create_on(&script, i, cluster);
		if (!read_record(&script, i).exists)
			write_record(&script, i, first_record(&layout));
	}
	return script_end(&script);
}

int layout_rebalance(struct link *link, const char *cluster, struct problem *problem)
{
	struct script script = script_begin(link, problem);
	struct layout layout = read_agreed_layout(&script, cluster, true);
	struct record records[MAX_CLICKHOUSE_SERVERS];
	size_t count = link->server_count;
	int64_t revision = 0, most_shards = layout.shards;

	for (size_t i = 0; i < count; i++) {
		records[i] = read_record(&script, i);
		revision = MAX(revision, records[i].revision);
		most_shards = MAX(most_shards, records[i].shards);
	}
	if (most_shards > (int64_t)count)
		script_fail(
			&script, -EINVAL,
			"keep a server in the setting clickhouse until its rows have been moved",
			"the rows are on %" PRId64 " servers, but clickhouse lists only %zu",
			most_shards, count);
	rebalance_check(&script);
	for (size_t i = 0; i < count; i++)
		write_record(&script, i,
			     (struct record){.is_moving = true,
					     .revision = revision + 1,
					     .shards = most_shards});
	rebalance_rows(&script, cluster);
	for (size_t i = 0; i < count; i++)
		write_record(&script, i,
			     (struct record){.revision = revision + 2,
					     .shards = layout.shards,
					     .digest = layout.digest});
	return script_end(&script);
}

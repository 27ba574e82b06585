#include "daemon/ingest/limits.h"

#include <sys/resource.h>

#include "daemon/core/counters.h"
#include "daemon/store/write/items.h"

/* For queries, the database and the files that wait for the symbolizer. */
#define RESERVED_DESCRIPTORS 4608

int64_t limits_descriptor_budget(void)
{
	struct rlimit files = {0};
	int64_t most;

	getrlimit(RLIMIT_NOFILE, &files);
	most = saturate(MIN(files.rlim_cur, INT32_MAX));
	return most - MIN(most / 2, RESERVED_DESCRIPTORS);
}

static const char *check_memory(struct ingest *ingest, const struct account *account)
{
	if (users_have_memory(&ingest->catalog.users, account->user,
			      ingest->daemon->config->max_memory))
		return NULL;
	counters.limit_memory++;
	return "this user's senders have used up their share of max-memory";
}

bool limits_have_descriptor(struct ingest *ingest, const struct account *account)
{
	return users_have_descriptor(&ingest->catalog.users, account->user,
				     ingest->descriptor_budget);
}

const char *limits_admit_sender(struct ingest *ingest, const struct account *account)
{
	const char *wrong = NULL;

	if (account->user->connections > ingest->daemon->config->max_connections)
		wrong = "this user already has as many connections as max-connections allows";
	else if (!limits_have_descriptor(ingest, account))
		wrong = "this user has used up their share of the daemon's file descriptors";
	counters.limit_connections += wrong != NULL;
	return wrong ? wrong : check_memory(ingest, account);
}

bool limits_open_account(struct ingest *ingest, struct account *account, uid_t uid)
{
	*account = (struct account){.user = users_get(&ingest->catalog.users, uid)};
	if (account->user)
		account->user->connections++;
	return account->user;
}

void limits_set_account(struct ingest *ingest, struct account *account, size_t bytes,
			size_t descriptors)
{
	struct users *users = &ingest->catalog.users;

	users_add_bytes(users, account->user, (int64_t)bytes - account->bytes);
	users_add_descriptors(users, account->user, (int64_t)descriptors - account->descriptors);
	account->bytes = (int64_t)bytes;
	account->descriptors = (int64_t)descriptors;
}

void limits_close_account(struct ingest *ingest, struct account *account)
{
	limits_set_account(ingest, account, 0, 0);
	account->user->connections--;
}

const char *limits_check_memory(struct ingest *ingest, const struct account *account,
				int64_t user_bytes_before)
{
	return account->user->bytes <= user_bytes_before ? NULL : check_memory(ingest, account);
}

const char *limits_admit_series(struct ingest *ingest, struct series_item *series)
{
	struct db *db = &ingest->db;
	int64_t stored;

	db->error = 0;
	if (series->is_admitted || series_find_row(db, &series->info)) {
		series->is_admitted = true;
		return NULL;
	}
	stored = series_count_rows(db, series->info.uid);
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

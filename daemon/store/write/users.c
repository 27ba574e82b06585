#include "daemon/store/write/users.h"

#include <stdlib.h>

/* A user may hold this many times the amount that is still free. */
#define FRAMES_FACTOR 2
#define HARD_FACTOR 7
#define IDLE_USERS 64

struct entry {
	int64_t key;
	struct user *user;
};

struct users users_new(void)
{
	return (struct users){.by_uid = TABLE_OF(struct entry)};
}

void users_free(struct users *users)
{
	TABLE_FOREACH (struct entry, entry, &users->by_uid)
		free(entry->user);
	table_free(&users->by_uid);
}

/* Containers and systemd's dynamic users bring new uids for as long as the daemon runs. */
static void forget_idle_users(struct users *users)
{
	for (size_t i = users->by_uid.count; i--;) {
		struct entry *entry = table_at(&users->by_uid, i);
		const struct user *user = entry->user;

		if (user && (user->bytes || user->descriptors || user->connections))
			continue;
		free(entry->user);
		table_remove(&users->by_uid, entry);
	}
	users->forget_at = 2 * users->by_uid.count + IDLE_USERS;
}

struct user *users_get(struct users *users, int64_t uid)
{
	struct entry *entry;

	if (users->by_uid.count > users->forget_at)
		forget_idle_users(users);
	entry = table_insert(&users->by_uid, &uid, NULL);
	if (entry && !entry->user)
		entry->user = calloc(1, sizeof *entry->user);
	return entry ? entry->user : NULL;
}

/* The rest of max-memory is for two sets of changes, and for SQLite. */
static int64_t free_bytes(const struct users *users, int64_t max_memory)
{
	return max_memory / 2 - users->bytes;
}

bool users_have_room_for_frames(const struct users *users, const struct user *user,
				int64_t max_memory)
{
	return user->bytes < FRAMES_FACTOR * free_bytes(users, max_memory);
}

bool users_have_memory(const struct users *users, const struct user *user, int64_t max_memory)
{
	return user->bytes < HARD_FACTOR * free_bytes(users, max_memory);
}

bool users_have_descriptor(const struct users *users, const struct user *user, int64_t budget)
{
	return user->descriptors < HARD_FACTOR * (budget - users->descriptors);
}

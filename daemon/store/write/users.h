/*
 * Accounts for each user's memory and descriptors, so that no user can starve the others. Only the
 * event loop calls this.
 */
#pragma once

#include <assert.h>

#include "proto/base/table.h"

struct user {
	int64_t bytes, descriptors, connections;
	int64_t unstored_series; /* admitted, but not committed yet */
};

struct users {
	struct table by_uid;
	int64_t bytes, descriptors; /* of all */
	size_t forget_at;	    /* past this many users, those who hold nothing are removed */
};

struct users users_new(void);
void users_free(struct users *users);

/* NULL without memory. It stays where it is for as long as it holds something. */
struct user *users_get(struct users *users, int64_t uid);

/* Negative amounts give back. */
static inline void users_add_bytes(struct users *users, struct user *user, int64_t bytes)
{
	user->bytes += bytes;
	users->bytes += bytes;
	assert(user->bytes >= 0 && user->bytes <= users->bytes);
}

static inline void users_add_descriptors(struct users *users, struct user *user, int64_t count)
{
	user->descriptors += count;
	users->descriptors += count;
	assert(user->descriptors >= 0 && user->descriptors <= users->descriptors);
}

/*
 * Each user may take a fixed part of what the other users leave, so some is always left for one
 * more. New stacks keep their frames up to two thirds of that memory. The hard limit is seven
 * eighths, for memory and for descriptors.
 */
bool users_have_room_for_frames(const struct users *users, const struct user *user,
				int64_t max_memory);
bool users_have_memory(const struct users *users, const struct user *user, int64_t max_memory);
bool users_have_descriptor(const struct users *users, const struct user *user, int64_t budget);

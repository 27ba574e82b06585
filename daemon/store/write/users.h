/* What each user's senders take of the daemon, so that none can starve the rest. For the loop. */
#pragma once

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
}

static inline void users_add_descriptors(struct users *users, struct user *user, int64_t count)
{
	user->descriptors += count;
	users->descriptors += count;
}

/*
 * Each user may take a fixed part of what the others leave, so some is always left for one more:
 * two thirds of the memory while keeping new stacks' frames, and seven eighths of anything at most.
 */
bool users_have_room_for_frames(const struct users *users, const struct user *user,
				int64_t max_memory);
bool users_have_memory(const struct users *users, const struct user *user, int64_t max_memory);
bool users_have_descriptor(const struct users *users, const struct user *user, int64_t budget);

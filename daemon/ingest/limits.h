/* What a user's senders may take. Each check returns NULL, or why the sender is refused. */
#pragma once

#include "daemon/ingest/state.h"

/* What one sender has added to its user's totals. */
struct account {
	struct user *user;
	int64_t bytes, descriptors;
};

int64_t limits_descriptor_budget(void);

/* False without memory. */
bool limits_open_account(struct ingest *ingest, struct account *account, uid_t uid);
void limits_close_account(struct ingest *ingest, struct account *account);

/* Records what the sender holds now. */
void limits_set_account(struct ingest *ingest, struct account *account, size_t bytes,
			size_t descriptors);

const char *limits_admit_sender(struct ingest *ingest, const struct account *account);
const char *limits_admit_series(struct ingest *ingest, struct series_item *series);
bool limits_have_descriptor(struct ingest *ingest, const struct account *account);

/* Only a sender that has just added to its user's memory is refused for it. */
const char *limits_check_memory(struct ingest *ingest, const struct account *account,
				int64_t user_bytes_before);

/* The one table of settings, from which the flags, the file's keys and the help all follow. */
#pragma once

#include "daemon/core/config.h"

/* A kind has one of the two functions. */
struct setting_kind {
	const char *placeholder;
	const char *expected; /* completes "give ..." */
	bool (*parse_number)(const char *value, int64_t *number);
	bool (*check_text)(const char *value);
	bool is_path;
	bool may_be_credential; /* a name without a slash is one of systemd's */
	bool may_hold_password; /* if it is wrong; then no message repeats it */
};

enum setting_change {
	SETTING_FIXED,	  /* an int64_t or a const char *, until the next start */
	SETTING_RELOADED, /* an _Atomic int64_t */
};

struct setting {
	const char *name;
	const struct setting_kind *kind;
	size_t offset; /* in struct config */
	enum setting_change change;
	const char *fallback; /* the default; NULL if there is none or the help tells it */
	const char *help;
};

/* Ends with a NULL name. */
extern const struct setting settings[];

const struct setting *setting_named(const char *name);

/* Returns 0, -EINVAL or -ENOMEM. */
int setting_apply(const struct setting *setting, struct config *config, const char *value,
		  struct problem *problem);

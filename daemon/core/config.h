/* The daemon's settings: defaults, then the configuration file, then the command line. */
#pragma once

#include <limits.h>

#include "proto/base/problem.h"

#define CONFIG_MAX_SETTINGS 64
#define MAX_CLICKHOUSE_SERVERS 256

/* Settings that a reload may change are atomic, so read them at each use. Unset text is NULL. */
struct config {
	const char *state_dir, *runtime_dir, *spool_dir, *host, *wrappers;
	int64_t window_ms;
	_Atomic int64_t keep_minutes_ms, keep_hours_ms, keep_days_ms, max_disk, max_memory;
	_Atomic int64_t query_memory;
	_Atomic int64_t max_connections, max_series, max_contexts; /* for each user */
	_Atomic int64_t symbol_timeout_ms, symbol_memory, symbol_quota;
	const char *debuginfod;
	_Atomic int64_t debuginfod_timeout_ms, debuginfod_max_size;

	const char *upstream, *upstream_token_file, *upstream_ca_file;
	_Atomic int64_t forward_interval_ms, max_outbox;
	const char *listen, *tls_cert_file, *tls_key_file, *write_token_file, *read_token_file;
	_Atomic int64_t host_timeout_ms, keep_hosts_ms;
	const char *clickhouse, *clickhouse_database, *clickhouse_credentials_file,
		*clickhouse_ca_file;
	_Atomic int64_t clickhouse_interval_ms;

	bool is_scratch; /* no setting: the state goes when the daemon does, so it is not synced */

	char *file;			   /* the one that was read, or NULL */
	char *values[CONFIG_MAX_SETTINGS]; /* as they were written, in the order of `settings` */
};

enum config_action {
	CONFIG_RUN,
	CONFIG_CHECK,
	CONFIG_HELP,
	CONFIG_VERSION,
};

/*
 * Returns an action, -EINVAL for a wrong command line, or another negative errno for a wrong file.
 * The caller frees the configuration in every case.
 */
int config_read(struct config *config, int argc, char **argv, struct problem *problem);
void config_free(struct config *config);

/* Reads the settings again, applies those that can change while running, and logs the outcome. */
void config_reload(struct config *config, int argc, char **argv);

void config_print_help(void);

/* In the form of a configuration file. */
void config_print(const struct config *config);

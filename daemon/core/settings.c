#include "daemon/core/settings.h"

#include <errno.h>
#include <stdlib.h>

#include "proto/base/text.h"
#include "proto/base/units.h"
#include "proto/transport/address.h"
#include "proto/wire/wire.h"

/* Leaves room for the names of the files inside. */
static bool check_path(const char *value)
{
	return value[0] && strlen(value) <= PATH_MAX / 2;
}

static bool check_name(const char *value)
{
	char *valid = text_valid(slice_of_text(value));
	bool is_text = valid && strcmp(valid, value) == 0;

	free(valid);
	return is_text && value[0] && strlen(value) <= WIRE_MAX_NAME;
}

static bool check_globs(const char *value)
{
	return !strpbrk(value, "\"';");
}

static bool check_address(const char *value)
{
	struct address address;

	return address_parse(value, &address);
}

static bool check_urls(const char *value)
{
	char *copy = strdup(value), *rest = copy;
	bool are_valid = copy;

	for (size_t count = 0; are_valid && rest; count++)
		are_valid = count < MAX_CLICKHOUSE_SERVERS && url_is_valid(strsep(&rest, ","));
	free(copy);
	return are_valid;
}

/* DEBUGINFOD_URLS has spaces between its URLs, so a value may be copied from there. */
static bool check_servers(const char *value)
{
	char *copy = strdup(value), *rest;
	const char *url = copy ? strtok_r(copy, ", ", &rest) : NULL;
	bool are_valid = url;

	for (; url; url = strtok_r(NULL, ", ", &rest))
		are_valid &= url_is_well_formed(url);
	free(copy);
	return are_valid;
}

static bool parse_period(const char *value, int64_t *ms)
{
	return parse_duration(value, ms) && *ms;
}

static bool parse_window(const char *value, int64_t *ms)
{
	return parse_period(value, ms) && HOUR_MS % *ms == 0;
}

static bool parse_size(const char *value, int64_t *bytes)
{
	return parse_bytes(value, bytes) && *bytes;
}

static bool parse_budget(const char *value, int64_t *bytes)
{
	return parse_bytes(value, bytes) && *bytes >= MEBIBYTE && *bytes <= GIBIBYTE << 20;
}

static bool parse_limit(const char *value, int64_t *count)
{
	return parse_count(value, count) && *count;
}

static const struct setting_kind directory = {"DIR", "a directory's path of 1 to 2048 bytes",
					      .check_text = check_path, .is_path = true};
static const struct setting_kind file = {"FILE", "a file's path of 1 to 2048 bytes",
					 .check_text = check_path, .is_path = true,
					 .may_be_credential = true};
static const struct setting_kind address = {"ADDR:PORT", LISTEN_FORMS, .check_text = check_address};
static const struct setting_kind url = {"URL", URL_FORMS, .check_text = url_is_valid,
					.may_hold_password = true};
static const struct setting_kind urls = {"URL",
					 "up to 256 URLs with commas between them: " URL_FORMS,
					 .check_text = check_urls, .may_hold_password = true};
static const struct setting_kind servers = {
	"URLS",
	"http:// or https:// URLs with commas or spaces between them, without a password or a query",
	.check_text = check_servers, .may_hold_password = true};
static const struct setting_kind identifier = {"NAME", "a name in letters, digits and underscores",
					       .check_text = text_is_identifier};
static const struct setting_kind name = {"NAME", "a name of 1 to 255 bytes of UTF-8",
					 .check_text = check_name};
static const struct setting_kind globs = {
	"GLOBS", "globs with commas between them, and no quotes around each",
	.check_text = check_globs};
static const struct setting_kind period = {"DUR", DURATION_FORMS, .parse_number = parse_period};
static const struct setting_kind window = {
	"DUR", "a duration that divides an hour, such as 200ms, 10s or 1m",
	.parse_number = parse_window};
static const struct setting_kind size = {"SIZE", "a size such as 512MiB or 4GiB",
					 .parse_number = parse_size};
static const struct setting_kind budget = {"SIZE", "a size of 1MiB or more, such as 512MiB or 4GiB",
					   .parse_number = parse_budget};
static const struct setting_kind limit = {"N", "a whole number above 0, in plain digits",
					  .parse_number = parse_limit};

#define FIXED(field) offsetof(struct config, field), SETTING_FIXED
#define RELOADED(field) offsetof(struct config, field), SETTING_RELOADED

const struct setting settings[] = {
	{"state-dir", &directory, FIXED(state_dir), NULL,
	 "where the database is (default: /var/lib/memprofd for root, else "
	 "~/.local/state/memprofd)"},
	{"runtime-dir", &directory, FIXED(runtime_dir), NULL,
	 "where the sockets are (default: /run/memprofd for root, else $XDG_RUNTIME_DIR/memprofd)"},
	{"spool-dir", &directory, FIXED(spool_dir), NULL,
	 "take in the profiles that programs leave here"},
	{"host", &name, FIXED(host), NULL,
	 "the host that profiles are filed under (default: this machine's name)"},
	{"window", &window, FIXED(window_ms), "1m", "the finest range that a query can ask for"},
	{"keep-minutes", &period, RELOADED(keep_minutes_ms), "6h", "how long the finest rows stay"},
	{"keep-hours", &period, RELOADED(keep_hours_ms), "7d", "how long hourly rows stay"},
	{"keep-days", &period, RELOADED(keep_days_ms), "365d", "how long anything stays"},
	{"max-disk", &budget, RELOADED(max_disk), "2GiB",
	 "size of the database, beyond which the finest and oldest rows go"},
	{"max-memory", &budget, RELOADED(max_memory), "256MiB", "memory for senders"},
	{"query-memory", &budget, RELOADED(query_memory), "1GiB", "memory for all running queries"},
	{"max-connections", &limit, RELOADED(max_connections), "4096", "senders of each user"},
	{"max-series", &limit, RELOADED(max_series), "100000", "stored series of each user"},
	{"max-contexts", &limit, RELOADED(max_contexts), "1000000",
	 "stored contexts of each user; the rest share one"},
	{"symbol-timeout", &period, RELOADED(symbol_timeout_ms), "1m",
	 "time for looking up one module's symbols"},
	{"symbol-memory", &size, RELOADED(symbol_memory), "4GiB", "memory for that lookup"},
	{"symbol-quota", &size, RELOADED(symbol_quota), "4GiB",
	 "disk for the copies of each user's binaries"},
	{"debuginfod", &servers, FIXED(debuginfod), NULL,
	 "download missing debug files from these servers"},
	{"debuginfod-timeout", &period, RELOADED(debuginfod_timeout_ms), "5m",
	 "time for one download"},
	{"debuginfod-max-size", &size, RELOADED(debuginfod_max_size), "1GiB",
	 "the largest file to download"},
	{"wrappers", &globs, FIXED(wrappers), NULL,
	 "more functions whose allocations are charged to their callers; a list with commas"},
	{"upstream", &url, FIXED(upstream), NULL, "forward all profiles to this collector"},
	{"upstream-token-file", &file, FIXED(upstream_token_file), NULL,
	 "holds the collector's write token"},
	{"upstream-ca-file", &file, FIXED(upstream_ca_file), NULL,
	 "trust these certificates for it, in place of the system's"},
	{"forward-interval", &period, RELOADED(forward_interval_ms), "1m", "how often to forward"},
	{"max-outbox", &budget, RELOADED(max_outbox), "256MiB",
	 "disk for what waits to be forwarded, beyond which the oldest is dropped"},
	{"listen", &address, FIXED(listen), NULL,
	 "take hosts' batches, and answer reports, over TCP"},
	{"tls-cert-file", &file, FIXED(tls_cert_file), NULL,
	 "the certificate chain for that, in PEM form"},
	{"tls-key-file", &file, FIXED(tls_key_file), NULL, "its key"},
	{"write-token-file", &file, FIXED(write_token_file), NULL,
	 "holds the tokens that let hosts send, one on each line"},
	{"read-token-file", &file, FIXED(read_token_file), NULL,
	 "holds the tokens that let people ask"},
	{"host-timeout", &period, RELOADED(host_timeout_ms), "1h",
	 "silence after which a host's processes count as lost"},
	{"keep-hosts", &period, RELOADED(keep_hosts_ms), "7d",
	 "how long a collector's rows for each host, label and process stay"},
	{"clickhouse", &urls, FIXED(clickhouse), NULL,
	 "write to, and answer from, these ClickHouse servers; a list with commas"},
	{"clickhouse-database", &identifier, FIXED(clickhouse_database), "memprofd",
	 "the database there"},
	{"clickhouse-credentials-file", &file, FIXED(clickhouse_credentials_file), NULL,
	 "holds USER:PASSWORD for them"},
	{"clickhouse-ca-file", &file, FIXED(clickhouse_ca_file), NULL,
	 "trust these certificates for them, in place of the system's"},
	{"clickhouse-interval", &period, RELOADED(clickhouse_interval_ms), "10s",
	 "how often to write to them"},
	{0},
};

_Static_assert(COUNT_OF(settings) <= CONFIG_MAX_SETTINGS, "each setting has a place for its value");

const struct setting *setting_named(const char *wanted)
{
	for (const struct setting *setting = settings; setting->name; setting++)
		if (strcmp(setting->name, wanted) == 0)
			return setting;
	return NULL;
}

int setting_apply(const struct setting *setting, struct config *config, const char *value,
		  struct problem *problem)
{
	const struct setting_kind *kind = setting->kind;
	char **kept = &config->values[setting - settings], *copy;
	void *field = (char *)config + setting->offset;
	int64_t number = 0;

	if (kind->check_text ? !kind->check_text(value) : !kind->parse_number(value, &number)) {
		problem_describe(problem, "'%.200s' is not valid for %s",
				 kind->may_hold_password && strpbrk(value, "@?") ? "..." : value,
				 setting->name);
		problem_hint(problem, "give %s", kind->expected);
		return -EINVAL;
	}
	if (!(copy = strdup(value)))
		return problem_set(problem, -ENOMEM, "out of memory");
	free(*kept);
	*kept = copy;
	if (kind->check_text)
		*(const char **)field = copy;
	else if (setting->change == SETTING_RELOADED)
		*(_Atomic int64_t *)field = number;
	else
		*(int64_t *)field = number;
	return 0;
}

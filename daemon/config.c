#include "daemon/config.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "proto/places.h"
#include "proto/util/text.h"
#include "proto/util/units.h"
#include "proto/wire.h"

/* getopt_long's values; a setting's is FIRST_SETTING plus its index. */
enum {
	OPTION_HELP = 'h',
	OPTION_VERSION = 256,
	FIRST_SETTING,
};

struct setting {
	const char *name, *value, *help;
	/* Returns NULL, or a description of what is valid. */
	const char *(*parse)(struct config *config, const char *value);
};

static const char *set_directory(char out[PATH_MAX], const char *value)
{
	/* Leaves room for the names of the files inside. */
	if (!value[0] || strlen(value) > PATH_MAX / 2)
		return "a directory's path of at most 2048 bytes";
	snprintf(out, PATH_MAX, "%s", value);
	return NULL;
}

static const char *parse_state_dir(struct config *config, const char *value)
{
	return set_directory(config->state_dir, value);
}

static const char *parse_runtime_dir(struct config *config, const char *value)
{
	return set_directory(config->runtime_dir, value);
}

static const char *parse_host(struct config *config, const char *value)
{
	struct buf valid = {0};

	if (!value[0] || strlen(value) > WIRE_MAX_NAME)
		return "a name of 1 to 255 bytes";
	text_put_valid(&valid, slice_of_text(value));
	snprintf(config->host, sizeof config->host, "%s", buf_text(&valid));
	buf_free(&valid);
	return NULL;
}

static const char *parse_window(struct config *config, const char *value)
{
	if (!parse_duration(value, &config->window_ms) || !config->window_ms ||
	    HOUR_MS % config->window_ms)
		return "a duration that divides an hour, such as 200ms, 10s or 1m";
	return NULL;
}

static const char *parse_symbol_timeout(struct config *config, const char *value)
{
	return parse_duration(value, &config->symbol_timeout_ms) && config->symbol_timeout_ms
		       ? NULL
		       : DURATION_FORMS;
}

static const char *set_size(int64_t *bytes, const char *value)
{
	return parse_bytes(value, bytes) && *bytes ? NULL : "a size such as 512MiB or 4GiB";
}

static const char *parse_symbol_memory(struct config *config, const char *value)
{
	return set_size(&config->symbol_memory, value);
}

static const char *parse_symbol_quota(struct config *config, const char *value)
{
	return set_size(&config->symbol_quota, value);
}

static const struct setting settings[] = {
	{"state-dir", "DIR", "database (/var/lib/memprofd or ~/.local/state/memprofd)",
	 parse_state_dir},
	{"runtime-dir", "DIR", "sockets (/run/memprofd or $XDG_RUNTIME_DIR/memprofd)",
	 parse_runtime_dir},
	{"host", "NAME", "the host that profiles are filed under (its name)", parse_host},
	{"window", "DUR", "the finest time range that a query can ask for (1m)", parse_window},
	{"symbol-timeout", "DUR", "time for looking up one module's symbols (1m)",
	 parse_symbol_timeout},
	{"symbol-memory", "SIZE", "memory for that lookup (4GiB)", parse_symbol_memory},
	{"symbol-quota", "SIZE", "disk for the copies of each user's binaries (4GiB)",
	 parse_symbol_quota},
};

static void print_help(void)
{
	puts("Usage: memprofd [OPTION]...\n\n"
	     "Collects heap profiles from running programs and answers memprofctl.\n"
	     "It stays in the foreground until SIGTERM or SIGINT.\n\nOptions:");
	for (size_t i = 0; i < COUNT_OF(settings); i++)
		printf("  --%s %-*s %s\n", settings[i].name, 18 - (int)strlen(settings[i].name),
		       settings[i].value, settings[i].help);
	puts("  --version             print the version\n"
	     "  --help                print this help\n\n"
	     "Example:\n  memprofd &\n  memprofctl run -- sqlite3 :memory: 'SELECT 1'\n  "
	     "memprofctl query");
}

static int apply(struct config *config, const struct setting *setting, const char *value,
		 struct problem *problem)
{
	const char *expected = setting->parse(config, value);

	if (!expected)
		return 0;
	problem_describe(problem, "'%.200s' is not valid for %s", value, setting->name);
	problem_hint(problem, "give %s", expected);
	return -EINVAL;
}

static int wrong_usage(struct problem *problem, const char *what, const char *argument)
{
	problem_describe(problem, "%s '%s'", what, argument);
	problem_hint(problem, "see 'memprofd --help'");
	return -EINVAL;
}

static int read_arguments(struct config *config, int argc, char **argv, struct problem *problem)
{
	struct option options[COUNT_OF(settings) + 3] = {
		{"help", no_argument, NULL, OPTION_HELP},
		{"version", no_argument, NULL, OPTION_VERSION}};
	int option, rc = 0;

	for (size_t i = 0; i < COUNT_OF(settings); i++)
		options[i + 2] = (struct option){settings[i].name, required_argument, NULL,
						 FIRST_SETTING + (int)i};
	while (rc == 0 && (option = getopt_long(argc, argv, ":h", options, NULL)) != -1) {
		if (option == OPTION_HELP) {
			print_help();
			exit(0);
		}
		if (option == OPTION_VERSION) {
			puts("memprofd " MEMPROFD_VERSION);
			exit(0);
		}
		if (option < FIRST_SETTING)
			return wrong_usage(problem,
					   option == ':' ? "no value for" : "unknown option",
					   argv[optind - 1]);
		rc = apply(config, &settings[option - FIRST_SETTING], optarg, problem);
	}
	return rc == 0 && optind < argc ? wrong_usage(problem, "unexpected argument", argv[optind])
					: rc;
}

int config_read(struct config *config, int argc, char **argv, struct problem *problem)
{
	char host[WIRE_MAX_NAME + 1] = "";
	int rc;

	*config = (struct config){.window_ms = MINUTE_MS,
				  .symbol_timeout_ms = MINUTE_MS,
				  .symbol_memory = 4 * GIB,
				  .symbol_quota = 4 * GIB};
	gethostname(host, sizeof host - 1);
	parse_host(config, host[0] ? host : "localhost");
	if ((rc = read_arguments(config, argc, argv, problem)) < 0)
		return rc;
	if ((!config->state_dir[0] && !places_state_dir(config->state_dir)) ||
	    (!config->runtime_dir[0] && !places_runtime_dir(config->runtime_dir))) {
		problem_describe(problem, "HOME is not set, so there is no default directory");
		problem_hint(problem, "pass --state-dir and --runtime-dir");
		return -EINVAL;
	}
	return 0;
}

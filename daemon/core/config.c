#include "daemon/core/config.h"

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/core/config_file.h"
#include "daemon/core/log.h"
#include "daemon/core/settings.h"
#include "proto/transport/places.h"

#define HELP_INDENT 26
#define HELP_WIDTH 80

/* getopt_long's values; a setting's is FIRST_SETTING plus its index. */
enum {
	OPTION_HELP = 'h',
	OPTION_VERSION = 256,
	OPTION_CONFIG,
	OPTION_CHECK,
	FIRST_SETTING,
};

struct arguments {
	enum config_action action;
	const char *file;
	const char *values[CONFIG_MAX_SETTINGS];
};

static void print_option(const char *name, const char *placeholder, const char *help)
{
	int column = printf("  --%s %s", name, placeholder);

	for (const char *word = help; *word; word += strspn(word, " ")) {
		int size = (int)strcspn(word, " ");

		if (column + 1 + size > HELP_WIDTH)
			column = printf("\n") - 1;
		column += printf("%*s%.*s", MAX(HELP_INDENT - column, 1), "", size, word);
		word += size;
	}
	putchar('\n');
}

void config_print_help(void)
{
	puts("Usage: memprofd [OPTION]...\n\n"
	     "Collects heap profiles from running programs and answers memprofctl. It stays in\n"
	     "the foreground until SIGTERM or SIGINT; SIGHUP reloads its settings.\n\nOptions:");
	print_option("config", "FILE",
		     "read settings from here (default: /etc/memprofd.conf for root, else "
		     "~/.config/memprofd.conf)");
	print_option("check-config", "", "check the settings, print them and exit");
	print_option("version", "", "print the version");
	print_option("help", "", "print this help");
	puts("\nSettings, which the file gives as NAME = VALUE and these options override:");
	for (const struct setting *setting = settings; setting->name; setting++) {
		char help[512];

		snprintf(help, sizeof help, setting->fallback ? "%s (default: %s)" : "%s",
			 setting->help, setting->fallback);
		print_option(setting->name, setting->kind->placeholder, help);
	}
	puts("\nExample:\n"
	     "  memprofd &\n"
	     "  memprofctl run -- sqlite3 :memory: 'SELECT 1'\n"
	     "  memprofctl query");
}

void config_print(const struct config *config)
{
	for (size_t i = 0; settings[i].name; i++) {
		const char *value = config->values[i], *quote = "";

		if (!value)
			continue;
		if (strpbrk(value, " \t#;'\""))
			quote = strchr(value, '"') ? "'" : "\"";
		printf("%s = %s%s%s\n", settings[i].name, quote, value, quote);
	}
}

static int wrong_usage(struct problem *problem, const char *what, const char *argument)
{
	problem_describe(problem, "%s '%s'", what, argument);
	problem_hint(problem, "see 'memprofd --help'");
	return -EINVAL;
}

static int read_arguments(struct arguments *given, int argc, char **argv, struct problem *problem)
{
	struct option options[4 + CONFIG_MAX_SETTINGS] = {
		{"help", no_argument, NULL, OPTION_HELP},
		{"version", no_argument, NULL, OPTION_VERSION},
		{"config", required_argument, NULL, OPTION_CONFIG},
		{"check-config", no_argument, NULL, OPTION_CHECK}};
	int option;

	for (int i = 0; settings[i].name; i++)
		options[4 + i] = (struct option){settings[i].name, required_argument, NULL,
						 FIRST_SETTING + i};
	optind = 0;
	while ((option = getopt_long(argc, argv, ":h", options, NULL)) != -1) {
		if (option == OPTION_HELP || option == OPTION_VERSION) {
			given->action = option == OPTION_HELP ? CONFIG_HELP : CONFIG_VERSION;
			return 0;
		}
		if (option == OPTION_CHECK)
			given->action = CONFIG_CHECK;
		else if (option == OPTION_CONFIG)
			given->file = optarg;
		else if (option >= FIRST_SETTING)
			given->values[option - FIRST_SETTING] = optarg;
		else
			return wrong_usage(problem,
					   option == ':' ? "no value for" : "unknown option",
					   argv[optind - 1]);
	}
	if (given->action == CONFIG_CHECK && !given->file && optind < argc)
		given->file = argv[optind++];
	return optind < argc ? wrong_usage(problem, "unexpected argument", argv[optind]) : 0;
}

/* Only the default file may be missing. */
static int read_file(struct config *config, const char *given, struct problem *problem)
{
	char fallback[PATH_MAX];
	const char *path = given ? given : fallback;
	FILE *file;
	int rc;

	if (!given && (!places_config_file(fallback) || access(fallback, F_OK) < 0))
		return 0;
	if (!(config->file = strdup(path)) || !(file = fopen(path, "re"))) {
		problem_describe(problem, "cannot read %.400s: %s", path, strerror(errno));
		problem_hint(problem, "give --config a file that can be read");
		return -EIO;
	}
	rc = config_file_read(config, file, path, problem);
	fclose(file);
	return rc;
}

static int default_directory(struct config *config, const char *name, bool find(char out[PATH_MAX]),
			     struct problem *problem)
{
	char path[PATH_MAX];

	if (find(path))
		return setting_apply(setting_named(name), config, path, problem);
	problem_describe(problem, "HOME is not set, so there is no default directory");
	problem_hint(problem, "pass --state-dir and --runtime-dir");
	return -EINVAL;
}

static int fill_in_defaults(struct config *config, struct problem *problem)
{
	char host[HOST_NAME_MAX + 1] = "";
	int rc = 0;

	for (size_t i = 0; rc == 0 && settings[i].name; i++)
		if (!config->values[i] && settings[i].fallback)
			rc = setting_apply(&settings[i], config, settings[i].fallback, problem);
	gethostname(host, sizeof host - 1);
	if (rc == 0 && !config->host)
		rc = setting_apply(setting_named("host"), config, host[0] ? host : "localhost",
				   problem);
	if (rc == 0 && !config->state_dir)
		rc = default_directory(config, "state-dir", places_state_dir, problem);
	if (rc == 0 && !config->runtime_dir)
		rc = default_directory(config, "runtime-dir", places_runtime_dir, problem);
	return rc;
}

int config_read(struct config *config, int argc, char **argv, struct problem *problem)
{
	struct arguments given = {.action = CONFIG_RUN};
	int rc = read_arguments(&given, argc, argv, problem);

	*config = (struct config){0};
	if (given.action == CONFIG_HELP || given.action == CONFIG_VERSION)
		return (int)given.action;
	if (rc == 0)
		rc = read_file(config, given.file, problem);
	for (size_t i = 0; rc == 0 && settings[i].name; i++)
		if (given.values[i])
			rc = setting_apply(&settings[i], config, given.values[i], problem);
	if (rc == 0)
		rc = fill_in_defaults(config, problem);
	return rc < 0 ? rc : (int)given.action;
}

void config_free(struct config *config)
{
	for (size_t i = 0; settings[i].name; i++)
		free(config->values[i]);
	free(config->file);
}

static void take_over(struct config *config, const struct config *fresh)
{
	for (size_t i = 0; settings[i].name; i++) {
		const char *old = config->values[i], *value = fresh->values[i];
		struct problem problem;

		if (strcmp(old ? old : "", value ? value : "") == 0)
			continue;
		if (settings[i].change == SETTING_FIXED || !value)
			log_line("%s has changed, which takes a restart", settings[i].name);
		else if (setting_apply(&settings[i], config, value, &problem) < 0)
			log_problem(&problem);
		else
			log_line("%s is now %s", settings[i].name, value);
	}
}

void config_reload(struct config *config, int argc, char **argv)
{
	struct problem problem;
	struct config fresh;

	if (config_read(&fresh, argc, argv, &problem) < 0) {
		log_problem(&problem);
		log_line("keeping the present settings");
	} else {
		take_over(config, &fresh);
		log_line("reloaded %s", fresh.file ? fresh.file : "the settings; there is no file");
	}
	config_free(&fresh);
}

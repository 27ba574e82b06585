#include "client/ctl/commands/command.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>

#include "client/ctl/commands/help.h"
#include "client/ctl/link/control.h"
#include "proto/base/clock.h"

#define FIRST_LONG_OPTION 256

const struct command_option report_options[] = {JSON_OPTION, CSV_OPTION, {0}};

int fail_usage(const struct command *command, const char *format, ...)
{
	struct problem problem;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(problem.cause, sizeof problem.cause, format, arguments);
	va_end(arguments);
	problem_hint(&problem, "see 'memprofctl %s --help'", command->name);
	return fail_with(EXIT_USAGE, &problem);
}

void command_list_options(const struct command *command, struct known_options *known)
{
	known->count = 0;
	for (const struct parameter *each = request_parameters; each->name; each++)
		if (each->set & command->takes && each->help)
			known->all[known->count++] =
				(struct command_option){each->name, each->value, each->help, 0};
	known->parameter_count = known->count;
	for (const struct command_option *each = server_options;
	     command->reach == REACH_READS && each->name; each++)
		known->all[known->count++] = *each;
	known->shared_count = known->count;
	for (const struct command_option *each = command->options; each && each->name; each++)
		known->all[known->count++] = *each;
	known->all[known->count++] = (struct command_option){"help", NULL, "print this help", 'h'};
}

const struct command *command_after(const struct command *previous)
{
	const struct command *next = NULL;

	REGISTRY_FOREACH (commands, struct command, each)
		if ((!previous || strcmp(each->name, previous->name) > 0) &&
		    (!next || strcmp(each->name, next->name) < 0))
			next = each;
	return next;
}

const char *invocation_option(const struct invocation *invocation, const char *name)
{
	const struct given_option *given = BUF_ITEMS(&invocation->options, struct given_option);

	for (size_t i = BUF_COUNT(&invocation->options, struct given_option); i--;)
		if (strcmp(given[i].name, name) == 0)
			return given[i].value;
	return NULL;
}

int invocation_set(struct invocation *invocation, const char *name, const char *value)
{
	struct problem problem;

	if (request_set(&invocation->request, invocation->command->takes, name, value, &problem) <
	    0)
		return fail_with(EXIT_USAGE, &problem);
	control_put_parameter(&invocation->query, name, value);
	return EXIT_DONE;
}

static size_t index_of(const struct known_options *known, int code)
{
	size_t index = 0;

	if (code >= FIRST_LONG_OPTION)
		return (size_t)code - FIRST_LONG_OPTION;
	while (index < known->count && known->all[index].letter != code)
		index++;
	return index;
}

/* `code` is getopt's ':' or '?'. */
static int refuse_option(const struct command *command, const struct known_options *known, int code,
			 const char *typed)
{
	size_t size = strcspn(typed, "=");
	struct buf meant = {0};
	int status;

	if (code == ':')
		return fail_usage(command, "%s needs a value", typed);
	if (optopt >= FIRST_LONG_OPTION)
		return fail_usage(command, "%.*s takes no value", (int)size, typed);
	if (optopt)
		return fail_usage(command, "unknown option -%c", optopt);
	for (size_t i = 0; size > 2 && i < known->count; i++)
		if (strncmp(known->all[i].name, typed + 2, size - 2) == 0)
			buf_printf(&meant, "%s --%s", meant.size ? " or" : "; write",
				   known->all[i].name);
	status = fail_usage(command, "unknown option %.*s%s", (int)size, typed, buf_text(&meant));
	buf_free(&meant);
	return status;
}

static int parse(struct invocation *invocation, const struct known_options *known, int argc,
		 char **argv)
{
	const struct command *command = invocation->command;
	struct option options[MAX_OPTIONS + 1] = {0};
	char letters[2 * MAX_OPTIONS + 3];
	char *end = stpcpy(letters, command->operands_end_options ? "+:" : ":");
	int code, status = EXIT_DONE;

	for (size_t i = 0; i < known->count; i++) {
		options[i] = (struct option){known->all[i].name, known->all[i].value != NULL, NULL,
					     FIRST_LONG_OPTION + (int)i};
		if (known->all[i].letter)
			end += sprintf(end, known->all[i].value ? "%c:" : "%c",
				       known->all[i].letter);
	}
	while (status == EXIT_DONE &&
	       (code = getopt_long(argc, argv, letters, options, NULL)) != -1) {
		size_t index = index_of(known, code);

		if (index == known->count)
			return refuse_option(command, known, code, argv[optind - 1]);
		if (index < known->parameter_count)
			status = invocation_set(invocation, known->all[index].name,
						optarg ? optarg : "true");
		else
			buf_put(&invocation->options,
				&(struct given_option){known->all[index].name,
						       optarg ? optarg : ""},
				sizeof(struct given_option));
	}
	invocation->operands = argv + optind;
	invocation->operand_count = argc - optind;
	if (status == EXIT_DONE && invocation->operand_count && !command->operands)
		return fail_usage(command, "unexpected argument '%s'", argv[optind]);
	return status;
}

int command_invoke(const struct command *command, int argc, char **argv)
{
	struct invocation invocation = {.command = command};
	struct known_options known;
	int status;

	command_list_options(command, &known);
	request_init(&invocation.request, wall_ms());
	status = parse(&invocation, &known, argc, argv);
	if (status == EXIT_DONE && invocation_option(&invocation, "help"))
		help_print(command, &known);
	else if (status == EXIT_DONE && (status = server_choose(&invocation)) == EXIT_DONE)
		status = command->run(&invocation);
	request_free(&invocation.request);
	buf_free(&invocation.query);
	buf_free(&invocation.options);
	return status;
}

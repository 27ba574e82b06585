#include "client/ctl/command.h"

#include <getopt.h>
#include <stdio.h>

#include "client/ctl/control.h"
#include "client/ctl/output.h"
#include "proto/util/clock.h"

#define MAX_OPTIONS 64
#define FIRST_LONG_OPTION 256
#define HELP_INDENT 24
#define HELP_WIDTH 80

const struct command_option report_options[] = {JSON_OPTION, {0}};

struct known_options {
	struct command_option all[MAX_OPTIONS];
	size_t count, parameter_count; /* the report's parameters come first */
};

static void list_options(const struct command *command, struct known_options *known)
{
	known->count = 0;
	for (const struct parameter *each = request_parameters; each->name; each++)
		if (each->set & command->takes && each->help)
			known->all[known->count++] =
				(struct command_option){each->name, each->value, each->help, 0};
	known->parameter_count = known->count;
	for (const struct command_option *each = command->options; each && each->name; each++)
		known->all[known->count++] = *each;
	known->all[known->count++] = (struct command_option){"help", NULL, "print this help", 'h'};
}

static void print_option(const struct command_option *option)
{
	int column = option->letter ? printf("  -%c, ", option->letter) : printf("  ");

	column += printf("--%s %s", option->name, option->value ? option->value : "");
	for (const char *word = option->help; *word; word += strspn(word, " ")) {
		int size = (int)strcspn(word, " ");

		if (column + 1 + size > HELP_WIDTH ||
		    (word == option->help && column >= HELP_INDENT))
			column = printf("\n") - 1;
		column += printf("%*s%.*s", MAX(HELP_INDENT - column, 1), "", size, word);
		word += size;
	}
	putchar('\n');
}

static void print_help(const struct command *command, const struct known_options *known)
{
	printf("Usage: memprofctl %s [OPTION]...%s%s\n\n%s\n\nOptions:\n", command->name,
	       command->operands ? " " : "", command->operands ? command->operands : "",
	       command->description);
	for (size_t i = 0; i < known->count; i++)
		print_option(&known->all[i]);
	printf("\nExample:\n  %s\n", command->example);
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

static int parse(struct invocation *invocation, const struct known_options *known, int argc,
		 char **argv)
{
	const struct command *command = invocation->command;
	struct option options[MAX_OPTIONS + 1] = {0};
	char letters[2 * MAX_OPTIONS + 3] = "",
				       *end = stpcpy(letters,
						     command->operands_end_options ? "+:" : ":");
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
			return fail_usage(command,
					  code == ':' ? "%s needs a value" : "unknown option %s",
					  argv[optind - 1]);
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

	list_options(command, &known);
	request_init(&invocation.request, wall_ms());
	status = parse(&invocation, &known, argc, argv);
	if (status == EXIT_DONE && invocation_option(&invocation, "help"))
		print_help(command, &known);
	else if (status == EXIT_DONE)
		status = command->run(&invocation);
	request_free(&invocation.request);
	buf_free(&invocation.query);
	buf_free(&invocation.options);
	return status;
}

int run_report(struct invocation *invocation)
{
	const struct command *command = invocation->command;
	struct problem problem;
	json_t *answer, *warning;
	size_t index;
	int status;

	if (request_check(&invocation->request, command->takes, &problem) < 0)
		return fail_with(EXIT_USAGE, &problem);
	if ((status = control_ask_json(command->name, &invocation->query, NULL, &answer,
				       &problem)) != EXIT_DONE)
		return fail_with(status, &problem);
	if (invocation_option(invocation, "json")) {
		print_json(answer);
	} else {
		command->print(invocation, answer);
		json_array_foreach (json_object_get(answer, "warnings"), index, warning)
			warn("%s", json_string_value(warning));
	}
	json_decref(answer);
	return EXIT_DONE;
}

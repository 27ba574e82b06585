/* Run by the build: prints the parts of the man page and of the completion that list commands. */
#include "client/ctl/commands/help.h"

static void put_roff(const char *text, size_t size)
{
	/* A line must not start with a dot or an apostrophe. */
	fputs("\\&", stdout);
	for (size_t i = 0; i < size; i++) {
		if (text[i] == '\\')
			fputs("\\e", stdout);
		else if (text[i] == '-')
			fputs("\\-", stdout);
		else if (text[i] == '\'')
			fputs("\\(aq", stdout);
		else
			putchar(text[i]);
	}
}

static void put_roff_text(const char *text)
{
	put_roff(text, strlen(text));
}

static void print_roff_lines(const char *text, bool are_all_kept)
{
	while (*text) {
		size_t size = strcspn(text, "\n");
		bool is_kept = are_all_kept || *text == ' ';

		fputs(is_kept ? ".nf\n" : size ? "" : ".PP\n", stdout);
		put_roff(text, size);
		fputs(is_kept ? "\n.fi\n" : "\n", stdout);
		text += size + (text[size] == '\n');
	}
}

static void print_roff_option(const struct command_option *option)
{
	fputs(".TP\n\\fB", stdout);
	if (option->letter)
		printf("\\-%c, ", option->letter);
	fputs("\\-\\-", stdout);
	put_roff_text(option->name);
	printf("\\fR \\fI%s\\fR\n", option->value ? option->value : "");
	print_roff_lines(option->help, false);
}

/* The options of reports are explained once, and only named here. */
static void print_manual_of(const struct command *command)
{
	struct known_options known;

	command_list_options(command, &known);
	printf(".SS \"%s \\fR[\\fIOPTION\\fR]... ", command->name);
	put_roff_text(command->operands ? command->operands : "");
	puts("\"");
	print_roff_lines(command->description, false);
	for (size_t i = known.shared_count; i + 1 < known.count; i++)
		print_roff_option(&known.all[i]);
	for (size_t i = 0; i < known.shared_count; i++) {
		fputs(i ? ",\n\\%\\-\\-" : ".PP\nReport options:\n\\%\\-\\-", stdout);
		put_roff_text(known.all[i].name);
	}
	puts(known.shared_count ? ".\n.PP\nExample:\n.RS 4" : ".PP\nExample:\n.RS 4");
	print_roff_lines(command->example, true);
	puts(".RE");
}

static void print_manual(void)
{
	puts(".SH COMMANDS");
	for (size_t topic = 0; topic < TOPIC_COUNT; topic++)
		for (const struct command *each = NULL; (each = command_after(each));)
			if (each->topic == topic)
				print_manual_of(each);
	puts(".SH REPORT OPTIONS");
	for (const struct parameter *each = request_parameters; each->name; each++)
		if (each->help)
			print_roff_option(
				&(struct command_option){each->name, each->value, each->help, 0});
	for (const struct command_option *each = server_options; each->name; each++)
		print_roff_option(each);
}

/* Assignments for bash: each command's words, such as "--by=METRIC --json CONTEXT". */
static void print_completion(void)
{
	struct known_options known;

	for (const struct command *each = NULL; (each = command_after(each));) {
		command_list_options(each, &known);
		printf("\t\t[%s]='", each->name);
		for (const struct command_option *option = known.all;
		     option < known.all + known.count; option++) {
			const char *value = option->value ? option->value : "";

			printf("--%s%s%s ", option->name, value[0] ? "=" : "", value);
			if (option->letter)
				printf("-%c%s%s ", option->letter, value[0] ? "=" : "", value);
		}
		printf("%s'\n", each->operands ? each->operands : "");
	}
}

int main(int argc, char **argv)
{
	if (argc == 2 && strcmp(argv[1], "manual") == 0)
		print_manual();
	else if (argc == 2 && strcmp(argv[1], "completion") == 0)
		print_completion();
	else if (argc == 2 && strcmp(argv[1], "choices") == 0)
		printf("\t\t[METRIC]='" METRIC_NAMES "'\n\t\t[KEY]='" GROUP_NAMES
		       "'\n\t\t[FORMAT]='" FORMAT_NAMES "'\n");
	else
		return EXIT_USAGE;
	return fflush(stdout) == 0 ? EXIT_DONE : EXIT_FAILED;
}

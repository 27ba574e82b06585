#include "client/ctl/commands/help.h"

#define OPTION_INDENT 24
#define WIDTH 80

const char *const help_topics[TOPIC_COUNT] = {"Collect profiles", "Ask about them",
					      "Look after the daemon"};

void help_print_commands(FILE *out)
{
	fputs("Usage: memprofctl COMMAND [OPTION]...\n\n"
	      "Profiles programs' heaps, and asks memprofd about them.\n",
	      out);
	for (size_t topic = 0; topic < TOPIC_COUNT; topic++) {
		fprintf(out, "\n%s:\n", help_topics[topic]);
		for (const struct command *each = NULL; (each = command_after(each));)
			if (each->topic == topic)
				fprintf(out, "  %-11s %s\n", each->name, each->summary);
	}
	fputs("\n'memprofctl COMMAND --help' explains each; --version prints the version.\n\n"
	      "Example:\n"
	      "  memprofd &\n"
	      "  memprofctl run --service db -- sqlite3 :memory: < workload.sql\n"
	      "  memprofctl query --service db\n",
	      out);
}

/* Continues a line at `column` with the words from `text` to `end`, and ends it. */
static void print_words(const char *text, const char *end, int column, int indent)
{
	for (text += strspn(text, " \n"); text < end; text += strspn(text, " \n")) {
		int size = (int)strcspn(text, " \n");

		if (column > indent && column + 1 + size > WIDTH)
			column = printf("\n") - 1;
		column += printf("%*s%.*s", MAX(indent - column, column > 0), "", size, text);
		text += size;
	}
	putchar('\n');
}

static void print_description(const char *text)
{
	while (*text) {
		const char *end = strchrnul(text, '\n');

		if (*text == ' ' || *text == '\n') {
			printf("%.*s\n", (int)(end - text), text);
		} else {
			while (*end && end[1] && end[1] != ' ' && end[1] != '\n')
				end = strchrnul(end + 1, '\n');
			print_words(text, end, 0, 0);
		}
		text = *end ? end + 1 : end;
	}
}

static void print_option(const struct command_option *option)
{
	int column = option->letter ? printf("  -%c, ", option->letter) : printf("  ");

	column += printf("--%s%s%s", option->name, option->value ? " " : "",
			 option->value ? option->value : "");
	if (column + 2 > OPTION_INDENT)
		column = printf("\n") - 1;
	print_words(option->help, strchr(option->help, '\0'), column, OPTION_INDENT);
}

void help_print(const struct command *command, const struct known_options *known)
{
	printf("Usage: memprofctl %s [OPTION]...%s%s\n\n", command->name,
	       command->operands ? " " : "", command->operands ? command->operands : "");
	print_description(command->description);
	puts("\nOptions:");
	for (size_t i = 0; i < known->count; i++)
		print_option(&known->all[i]);
	printf("\nExample:\n  %s\n", command->example);
}
